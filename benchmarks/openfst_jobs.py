"""OpenFst's side of the automata benchmark, for Python 3.14.

Each `prepare_` function returns the call to time, and a function that reduces its result to builtin types.
"""

import pynini
import pywrapfst

from benchmarks.measure import peak_growth, seconds
from benchmarks.with_openfst import load, tagger


def prepare_decoding(model_path, lexicon_path, lines):
    tag = tagger(load(model_path), load(lexicon_path))
    return lambda: list(map(tag, lines)), list


def prepare_composition(first_path, second_path):
    first, second = load(first_path).arcsort("olabel"), load(second_path).arcsort()

    def get_best_cost(product):
        return float(pywrapfst.shortestdistance(product, reverse=True)[product.start()])

    return lambda: pywrapfst.compose(first, second), get_best_cost


def prepare_best_paths(path):
    machine = load(path)

    def list_paths():
        iterator = pynini.Fst.from_pywrapfst(pywrapfst.shortestpath(machine, nshortest=1000)).paths()
        paths = []
        while not iterator.done():
            paths.append((iterator.ilabels(), iterator.olabels(), iterator.weight()))
            iterator.next()
        return paths

    return list_paths, lambda paths: sorted(float(weight) for _, _, weight in paths)


def measure_job(function_name, *arguments):
    """Return the peak memory in megabytes, the reduced result, and the time in seconds."""
    call, reduce_result = globals()[function_name](*arguments)
    return peak_growth(call), reduce_result(call()), seconds(call)


def convert_to_binary(text_path, binary_path):
    load(text_path).write(str(binary_path))
