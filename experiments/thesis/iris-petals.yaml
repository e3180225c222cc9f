# The smallest network of §7.3.1, and figure 7.1, the petals.
data: {name: iris, features: [petal_length, petal_width]}
evaluation: {split: train, repeats: 20}
models:
  - {name: net, parts: [network], hidden: [2], criterion: J1, optimizer: conjugate-gradient, rule: nearest-mean}
