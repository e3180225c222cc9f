# Table 6.1: natural descent, cut short at what the thesis reckons to cost as much as 2000 ordinary epochs.
data: iris
evaluation: {split: train, repeats: 20}
models:
  - &cut {name: natural-J1, parts: [network], criterion: J1, epochs: 900, learning_rate: 0.1,
          optimizer: natural, hidden: [5], schedule: thesis, rule: nearest-mean}
  - {<<: *cut, name: natural-J2, criterion: J2, epochs: 300, learning_rate: 0.01}
  - {<<: *cut, name: natural-J3, criterion: J3, epochs: 900, learning_rate: 0.1}
