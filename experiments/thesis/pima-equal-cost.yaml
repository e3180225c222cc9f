# Table 6.4: natural descent, cut short at what the thesis reckons to cost as much as 2000 ordinary epochs.
# With two classes, J3 is the same function as J1.
data: pima
evaluation: {repeats: 20}
models:
  - &cut {name: natural-J1-5, parts: [network], criterion: J1, hidden: [5], epochs: 400,
          optimizer: natural, schedule: thesis, learning_rate: 0.1, rule: nearest-mean}
  - {<<: *cut, name: natural-J2-5, criterion: J2, hidden: [5], epochs: 200}
  - {<<: *cut, name: natural-J1-10, criterion: J1, hidden: [10], epochs: 200}
  - {<<: *cut, name: natural-J2-10, criterion: J2, hidden: [10], epochs: 100}
