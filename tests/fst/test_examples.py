import runpy

from markova import fst


def test_em_breaks_a_substitution_cipher(examples):
    assert runpy.run_path(examples / "automata" / "break_cipher.py")["share_right"] > 0.85


def test_a_convolutional_code_corrects_its_noise(examples):
    result = runpy.run_path(examples / "automata" / "convolutional_code.py")
    assert result["n_flipped"] > 60
    assert result["n_wrong"] <= 2


def test_word_for_word_translation_cannot_reorder(examples):
    english, dictionary = (
        fst.read(examples / "automata" / name) for name in ("english.wfsa", "english_to_spanish.wfst")
    )
    spanish = (examples / "automata" / "spanish.txt").read_text().splitlines()
    found = [" ".join(paths[0].input) for paths in fst.decode([english, dictionary], outputs=spanish)]
    assert found == ["the cat sleeps", "a cat sees the bench", "the cat sees the house white"]
    right = "the cat sees the white house"
    assert fst.score(english, [right]) > fst.score(english, [found[2]])
    assert fst.score([english, dictionary], [right], [spanish[2]]) == -float("inf")
