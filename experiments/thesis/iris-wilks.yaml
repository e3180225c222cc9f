# Table 7.6: units leave by their Wilks statistics.
data: iris
evaluation: {split: train, repeats: 20}
models:
  - {name: net, parts: [network], hidden: [5], criterion: J1, optimizer: conjugate-gradient, rule: nearest-mean}
selection: {inputs: none, units: wilks}
