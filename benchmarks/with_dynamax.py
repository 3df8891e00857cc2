"""The grid's four tasks on dynamax's inference functions, in float64, compiled whole and batched by length.

Its model classes are slower: they reach the densities through TensorFlow Probability.
"""

import sys
from importlib.resources import files
from importlib.util import module_from_spec, spec_from_file_location

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def load_inference_module():
    """Load one file of dynamax. Importing its package needs dm-tree, which does not build on Python 3.15."""
    spec = spec_from_file_location("dynamax_inference", files("dynamax") / "hidden_markov_model" / "inference.py")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


inference = load_inference_module()


def tasks(problem):
    """For each task, a call to time and a function that puts its result in Markova's form."""
    model, gaussian = problem.model, problem.is_gaussian
    lengths = np.array([len(problem.x)]) if problem.lengths is None else problem.lengths
    firsts = np.cumsum(lengths) - lengths
    places = [firsts[lengths == length][:, None] + np.arange(length) for length in np.unique(lengths)]
    batches = [jnp.asarray(problem.x[rows]) for rows in places]
    parameters = jax.device_put((model.start, model.transitions, *model.emissions.parameters.values()))

    def inputs(parameters, x):
        start, transitions, *emitting = parameters
        if not gaussian:
            return start, transitions, jnp.log(emitting[0]).T[x[:, 0]]
        means, variances = emitting
        columns = (jnp.square(x[:, d, None] - means[:, d]) * (-0.5 / variances[:, d]) for d in range(x.shape[1]))
        return start, transitions, sum(columns) - jnp.log(2 * jnp.pi * variances).sum(1) / 2

    def each(function, parameters, batches):
        def one(x):
            return function(*inputs(parameters, x))

        return [jax.vmap(one)(b) if len(b) > 1 else jax.tree.map(lambda a: a[None], one(b[0])) for b in batches]

    def score(*data):
        return sum(part.sum() for part in each(lambda *a: inference.hmm_filter(*a).marginal_loglik, *data))

    def decode(*data):
        return each(inference.hmm_posterior_mode, *data)

    def smooth(*data):
        return each(lambda *a: inference.hmm_smoother(*a).smoothed_probs, *data)

    def em_step(parameters, batches):
        posteriors = each(inference.hmm_smoother, parameters, batches)
        start = sum(p.initial_probs.sum(0) for p in posteriors)
        moves = sum(p.trans_probs.sum(0) for p in posteriors)
        weights = jnp.concatenate([p.smoothed_probs.reshape(-1, model.n_states) for p in posteriors])
        x = jnp.concatenate([batch.reshape(-1, batch.shape[-1]) for batch in batches])
        counts = weights.sum(0)[:, None]
        if gaussian:
            means = weights.T @ x / counts
            emitting = means, weights.T @ x**2 / counts - means**2
        else:
            emitting = jax.ops.segment_sum(weights, x[:, 0], parameters[2].shape[1]).T / counts
        return moves / moves.sum(1, keepdims=True), start / start.sum(), emitting

    def in_row_order(parts):
        flat = np.concatenate([np.asarray(part).reshape(-1, *part.shape[2:]) for part in parts])
        return flat[np.argsort(np.concatenate([rows.ravel() for rows in places]))]

    def timed(function):
        compiled = jax.jit(function)
        return lambda: jax.block_until_ready(compiled(parameters, batches))

    return {
        "score": (timed(score), float),
        "decode": (timed(decode), in_row_order),
        "smooth": (timed(smooth), in_row_order),
        "EM step": (timed(em_step), lambda result: np.asarray(result[0])),
    }
