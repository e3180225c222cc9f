# Tables 6.10 to 6.12, then a perceptron and a network trained with our defaults.
data: thyroid
evaluation: {repeats: 5}
history: {every: auto}
models:
  - {name: fisher, kind: fisher, rule: nearest-mean}
  - &plain {name: gradient-J1, parts: [network], optimizer: gradient, criterion: J1, schedule: thesis, learning_rate: 3e-4,
            hidden: [8], rule: nearest-mean}
  - {<<: *plain, name: gradient-J2, criterion: J2, learning_rate: 0.1}
  - {<<: *plain, name: gradient-J3, criterion: J3, learning_rate: 0.1}
  - {name: natural, parts: [network], optimizer: natural, schedule: constant, learning_rate: 10,
     hidden: [8], rule: nearest-mean, grid: {criterion: [J1, J2, J3]}}
  - {name: gradient+line-search, parts: [network], optimizer: gradient, line_search: true, inner_steps: 20,
     hidden: [8], rule: nearest-mean, grid: {criterion: [J1, J3]}}
  # The four networks of table 6.12 have a target_value: they stop if they reach their J of table 6.11.
  - &natural {name: natural+line-search-J1, parts: [network], optimizer: natural, criterion: J1, target_value: 1.313,
              line_search: true, inner_steps: 3, hidden: [8], rule: nearest-mean}
  - {<<: *natural, name: natural+line-search-J3, criterion: J3, target_value: 0.578}
  - &bfgs {name: quasi-newton-J1, parts: [network], optimizer: bfgs, criterion: J1, inner_steps: 30, hidden: [8], rule: nearest-mean}
  - {<<: *bfgs, name: quasi-newton-J3, criterion: J3, target_value: 0.567}
  - &conjugate {name: conjugate-gradient-J3, parts: [network], optimizer: conjugate-gradient, criterion: J3, inner_steps: 100,
                hidden: [8], rule: nearest-mean}
  - {<<: *conjugate, name: conjugate-gradient-J1, criterion: J1, target_value: 1.195}
  - {name: perceptron-default, kind: mlp}
  - {name: nlda-default, kind: nlda, parts: [network]}
