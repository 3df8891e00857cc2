"""The same jobs in OpenFst, in its fastest type: single-precision tropical weights. As a program, it tags a file."""

import sys

import pynini
import pywrapfst


def load(path):
    """A machine that `markova.fst.write` wrote in OpenFst's text format."""
    reads, writes = (pywrapfst.SymbolTable.read_text(f"{path}.{side}syms") for side in "io")
    compiler = pywrapfst.Compiler(isymbols=reads, osymbols=writes, keep_isymbols=True, keep_osymbols=True)
    with open(path) as lines:  # noqa: PTH123
        compiler.write(lines.read())
    return compiler.compile()


def tagger(model, lexicon):
    """Symbol tables are taken off the machines, since OpenFst would compare them at each composition."""
    words, tags = lexicon.output_symbols().copy(), model.input_symbols().copy()
    model, lexicon = (m.copy().set_input_symbols(None).set_output_symbols(None) for m in (model, lexicon))
    model, lexicon = (pynini.Fst.from_pywrapfst(machine.arcsort()) for machine in (model, lexicon.invert()))

    def tag(sentence):
        candidates = pywrapfst.compose(pynini.accep(sentence, token_type=words), lexicon, connect=False)
        best = pywrapfst.shortestpath(pywrapfst.compose(candidates, model, connect=False))
        return pynini.Fst.from_pywrapfst(best).string(tags)

    return tag


if __name__ == "__main__":
    tag = tagger(*map(pywrapfst.Fst.read, sys.argv[1:3]))
    sys.stdout.writelines(tag(line.strip()) + "\n" for line in sys.stdin)
