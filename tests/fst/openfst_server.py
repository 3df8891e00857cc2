"""OpenFst's operations for test_openfst.py, in a Python 3.14 process, since pynini has no build for 3.15.

Each line of standard input is a JSON request `[function name, *arguments]`, and gets one line of JSON in response.
Machines are passed in OpenFst's text format.
"""

import json
import sys
import traceback

import pywrapfst

SYMBOLS = pywrapfst.SymbolTable()
for name in "<eps>", "a", "b":
    SYMBOLS.add_symbol(name)


def compile_machine(text, arc_type="log64"):
    compiler = pywrapfst.Compiler(arc_type=arc_type, isymbols=SYMBOLS, osymbols=SYMBOLS)
    compiler.write(text)
    return compiler.compile().arcsort()


def format_machine(machine):
    return machine.print(show_weight_one=True) or "0 Infinity"


def compute_total_cost(machine):
    """Return None if `machine` has no states."""
    if not machine.num_states():
        return None
    return float(pywrapfst.shortestdistance(machine, delta=1e-12, reverse=True)[machine.start()])


def write_symbols(path):
    SYMBOLS.write_text(path)


def apply_operations(a, b):
    """Return the text and the total cost of the composition, the union, the concatenation, and `a` without epsilons."""
    results = (
        pywrapfst.compose(compile_machine(a), compile_machine(b)),
        compile_machine(a).union(compile_machine(b)),
        compile_machine(a).concat(compile_machine(b)),
        compile_machine(a).rmepsilon(delta=1e-12),
    )
    return [(format_machine(result), compute_total_cost(result)) for result in results]


def find_shortest_paths(text, path_count):
    return format_machine(pywrapfst.shortestpath(compile_machine(text, "standard"), nshortest=path_count))


def count_states(text):
    """Return the state counts after determinization and after minimization."""
    machine = pywrapfst.determinize(compile_machine(text, "standard"))
    return machine.num_states(), machine.minimize().num_states()


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        function_name, *arguments = json.loads(line)
        try:
            response = {"result": globals()[function_name](*arguments)}
        except Exception:
            response = {"error": traceback.format_exc()}
        print(json.dumps(response), flush=True)
