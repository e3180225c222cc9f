# Table 7.1: inputs leave by their Wald statistics until one is left.
data: iris
evaluation: {split: train, repeats: 20}
models:
  - {name: net, parts: [network], hidden: [3], criterion: J1, optimizer: conjugate-gradient, rule: nearest-mean}
selection: {inputs: wald, units: none, exhaustive: true}
