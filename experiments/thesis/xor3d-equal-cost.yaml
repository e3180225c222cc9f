# Table 6.8: natural descent, cut short at what the thesis reckons to cost as much as 2000 ordinary epochs.
data: xor3d
evaluation: {repeats: 20}
models:
  - &cut {name: natural-J1, parts: [network], criterion: J1, epochs: 1067,
          optimizer: natural, hidden: [10], schedule: constant, learning_rate: 0.1, rule: nearest-mean}
  - {<<: *cut, name: natural-J2, criterion: J2, epochs: 267}
  - {<<: *cut, name: natural-J3, criterion: J3, epochs: 1067}
