# Table 6.3 at the rates of table 6.2, and Fisher's discriminant of §1.4.2.
data: iris
evaluation: {split: train, repeats: 20}
history: {every: auto}
models:
  - {name: fisher, kind: fisher, rule: nearest-mean}
  - &plain {name: gradient-J1, parts: [network], optimizer: gradient, criterion: J1, learning_rate: 0.001, schedule: thesis,
            hidden: [5], rule: nearest-mean}
  - {<<: *plain, name: gradient-J2, criterion: J2, learning_rate: 0.1}
  - {<<: *plain, name: gradient-J3, criterion: J3, learning_rate: 0.1}
  - {<<: *plain, name: natural-J1, optimizer: natural, criterion: J1, learning_rate: 0.1}
  - {<<: *plain, name: natural-J2, optimizer: natural, criterion: J2, learning_rate: 0.01}
  - {<<: *plain, name: natural-J3, optimizer: natural, criterion: J3, learning_rate: 0.1}
  - &searching {name: gradient+line-search, parts: [network], optimizer: gradient, line_search: true, inner_steps: 10,
                hidden: [5], rule: nearest-mean, grid: {criterion: [J1, J3]}}
  - {<<: *searching, name: natural+line-search, optimizer: natural, inner_steps: 3}
  - {<<: *searching, name: quasi-newton, optimizer: bfgs, inner_steps: 30}
  - {<<: *searching, name: conjugate-gradient, optimizer: conjugate-gradient, inner_steps: 30}
