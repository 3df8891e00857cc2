"""Send bits through a noisy line with a convolutional code, and recover them."""

import numpy as np

from markova import fst

FLIP = 0.02  # the chance that the line changes a bit

# The state is the last two bits. Each new bit is sent as two parities, those of the generators 111 and 101.
arcs = []
for bit, last, older in np.ndindex(2, 2, 2):
    halfway = bit, last, older
    arcs += [((last, older), halfway, bit, bit ^ last ^ older, 0.5), (halfway, (bit, last), None, bit ^ older, 1)]
encoder = fst.Fst(arcs, start=(0, 0), final=(0, 0))
line = fst.Fst([(0, 0, a, b, 1 - FLIP if a == b else FLIP) for a, b in np.ndindex(2, 2)], final=0)

random = np.random.default_rng(0)
message = [*random.integers(2, size=2000).tolist(), 0, 0]  # two zeros bring the encoder home
sent = np.array(fst.decode(encoder, [message])[0][0].output)
received = sent ^ (random.random(len(sent)) < FLIP)
recovered = fst.decode([encoder, line], outputs=[received])[0][0].input

n_flipped, n_wrong = np.count_nonzero(sent != received), np.count_nonzero(np.not_equal(recovered, message))
print(f"The line flipped {n_flipped} of {len(sent)} bits; after decoding, {n_wrong} of {len(message)} are wrong.")
