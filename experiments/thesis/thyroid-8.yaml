# Table 6.13.
data:
  name: thyroid
  features: [age, on_thyroxine, thyroid_surgery, TSH, T3, TT4, T4U, FTI]
evaluation: {repeats: 20}
models:
  - &plain {name: gradient-J1, parts: [network], optimizer: gradient, criterion: J1, schedule: thesis, learning_rate: 3e-4,
            hidden: [5], rule: nearest-mean}
  - {<<: *plain, name: gradient-J2, criterion: J2, learning_rate: 0.1}
  - {<<: *plain, name: gradient-J3, criterion: J3, learning_rate: 0.1}
  - {name: natural, parts: [network], optimizer: natural, schedule: constant, learning_rate: 10,
     hidden: [5], rule: nearest-mean, grid: {criterion: [J1, J2, J3]}}
  - &searching {name: gradient+line-search, parts: [network], optimizer: gradient, line_search: true, inner_steps: 10,
                hidden: [5], rule: nearest-mean, grid: {criterion: [J1, J3]}}
  - {<<: *searching, name: natural+line-search, optimizer: natural, inner_steps: 2}
  - {<<: *searching, name: quasi-newton, optimizer: bfgs, inner_steps: 30}
  - {<<: *searching, name: conjugate-gradient, optimizer: conjugate-gradient, inner_steps: 30}
