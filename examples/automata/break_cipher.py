"""Break a substitution cipher by EM, knowing only which letters tend to follow which in English."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from markova import fst

LETTERS = ascii_lowercase + " "
SECRET = (
    "we will meet on the north side of the old bridge when the church clock strikes ten and you must bring the map "
    "with you because there is no other way to find the path through the woods after dark if anyone asks where you "
    "are going tell them that your mother is ill and that you have been sent for the doctor do not light a lamp until "
    "you have passed the last house and remember that the dog at the farm will be quiet if you give him some bread"
)

sample = " ".join(re.findall("[a-z]+", Path(__file__).with_name("english.txt").read_text().lower()))
pairs = Counter(pairwise(sample))
bigrams = [(a, b, b, pairs[a, b] + 0.05) for a in LETTERS for b in LETTERS]
english = fst.normalise(fst.Fst(bigrams, start=" ", final=list(LETTERS)))

key = str.maketrans(ascii_lowercase, "".join(np.random.default_rng(1).permutation(list(ascii_lowercase))).upper())
ciphertext = SECRET.translate(key)

guesses = [(0, 0, plain, secret, 1) for plain in ascii_lowercase for secret in ascii_lowercase.upper()]
channel = fst.Fst([*guesses, (0, 0, " ")], final=0)
channel = fst.train([english, channel], outputs=[ciphertext], normalise=["fixed", "conditional"], restarts=10).machines[
    1
]

# A true key gives each letter one substitute, so the learned channel is made sharper by cubing its weights.
sharp = channel.reweighted(3 * channel.graph.weights)
plaintext = "".join(fst.decode([english, sharp], outputs=[ciphertext])[0][0].input)
share_right = np.mean([a == b for a, b in zip(plaintext, SECRET, strict=True)])
print(ciphertext, plaintext, f"{share_right:.0%} of the letters are right", sep="\n\n")
