"""A small transformer learns to write the next character of a times table."""

import numpy as np

from tanul import Adam, CosineDecay, Dense, Embedding, Network, PositionEmbedding, TransformerBlock

lines = [f"{a}x{b}={a * b:02}" for a in range(10) for b in range(10)]
letters = sorted(set("".join(lines)))
text = np.array([[letters.index(letter) for letter in line] for line in lines])

blocks = [TransformerBlock(heads=4, key_size=8, causal=True) for _ in range(2)]
layers = [Embedding(len(letters), 32), PositionEmbedding(), *blocks, Dense(len(letters))]
net = Network(layers, input_shape=(5,))
adam = Adam(0.005, schedule=CosineDecay(warmup=0.1))
net.fit(text[:, :-1], text[:, 1:], "cross_entropy", adam, epochs=400, batch_size=25)

written = np.where(np.arange(6) < 4, text, 0)  # only the questions
for step in 4, 5:
    written[:, step] = net.predict(written[:, :-1])[:, step - 1].argmax(axis=1)
print(*("".join(letters[k] for k in line) for line in written[76:80]))
print(f"lines right: {(written == text).all(axis=1).mean():.0%}")
