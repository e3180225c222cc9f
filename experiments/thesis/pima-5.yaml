# Tables 6.5 and 6.6, with 5 units. With two classes J1, J2 and J3 are one function, so one run serves for all three.
data: pima
evaluation: {repeats: 20}
history: {every: auto, accuracy: true}
models:
  - &plain {name: gradient-J1, parts: [network], optimizer: gradient, schedule: thesis, learning_rate: 1e-5,
            criterion: J1, hidden: [5], rule: nearest-mean}
  - {<<: *plain, name: natural-J1, optimizer: natural, learning_rate: 0.1}
  - &searching {name: gradient+line-search-J1, parts: [network], optimizer: gradient, line_search: true, inner_steps: 20,
                criterion: J1, hidden: [5], rule: nearest-mean}
  - {<<: *searching, name: natural+line-search-J1, optimizer: natural, inner_steps: 1}
  - {<<: *searching, name: quasi-newton-J1, optimizer: bfgs, inner_steps: 15}
  - {<<: *searching, name: conjugate-gradient-J1, optimizer: conjugate-gradient, inner_steps: 10}
