"""The state in an estimator's pickle: its public attributes, and plain data under the key "markova_state"."""

from typing import Any

import numpy as np

from markova.errors import InputError

STATE_KEY, STATE_VERSION = "markova_state", 1
MONITOR_SETTINGS = "tol", "n_iter", "verbose"


def serialize_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Attributes that a user's subclass adds are kept as they are."""
    state = {name: value for name, value in attributes.items() if name != "_cached_model"}
    fitted_values = state.pop("_fitted_values", {})
    unchanged = [name for name, value in fitted_values.items() if np.array_equal(state.get(name, np.nan), value)]
    state[STATE_KEY] = {
        "version": STATE_VERSION,
        "fitted_attributes": [name.lstrip("_") for name in unchanged],
        "fitted_n_trials": state.pop("_fitted_n_trials", None),
        "monitor_settings": state.pop("_monitor_settings", {}),
    }
    return _rename_key(state, "_covars_", "covars_")


def deserialize_attributes(state: dict[str, Any], covars_name: str) -> dict[str, Any]:
    """`covars_name` is the attribute in which the estimator's class stores `covars_`."""
    if STATE_KEY not in state:
        state = serialize_attributes(_upgrade_unversioned_state(dict(state)))
    attributes = _rename_key(state, "covars_", covars_name)
    metadata = attributes.pop(STATE_KEY)
    if metadata["version"] > STATE_VERSION:
        raise InputError(f"pickle: has version {metadata['version']}, expected <= {STATE_VERSION}; upgrade Markova")
    names = (covars_name if name == "covars_" else name for name in metadata["fitted_attributes"])
    attributes["_fitted_values"] = {name: np.array(attributes[name]) for name in names}
    attributes["_fitted_n_trials"] = metadata["fitted_n_trials"]
    attributes["_monitor_settings"] = metadata["monitor_settings"]
    return attributes


def _upgrade_unversioned_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 pickled the instance dictionary, and every fit overwrote the monitor's settings."""
    monitor = state.get("monitor_")
    state["_monitor_settings"] = {name: getattr(monitor, name) for name in MONITOR_SETTINGS if hasattr(monitor, name)}
    state["_fitted_values"], state["_fitted_n_trials"] = state.pop("_found", {}), state.pop("_trials_seen", None)
    if "means_posterior_" in state and "means_" in state:  # scores used `means_`, which is now an alias
        state["means_posterior_"] = state.pop("means_")
    return state


def _rename_key(state: dict[str, Any], old_name: str, new_name: str) -> dict[str, Any]:
    return {new_name if name == old_name else name: value for name, value in state.items()}
