# Table 6.7.
data: xor3d
evaluation: {repeats: 20}
models:
  - &plain {name: gradient, parts: [network], optimizer: gradient, hidden: [10], rule: nearest-mean, grid: {criterion: [J1, J2, J3]},
            schedule: thesis, learning_rate: 1e-4}
  - {<<: *plain, name: natural, optimizer: natural, schedule: constant, learning_rate: 0.1}
  - &searching {name: gradient+line-search, parts: [network], optimizer: gradient, line_search: true, inner_steps: 60,
                hidden: [10], rule: nearest-mean, grid: {criterion: [J1, J3]}}
  - {<<: *searching, name: natural+line-search, optimizer: natural, inner_steps: 5}
  - {<<: *searching, name: quasi-newton, optimizer: bfgs, inner_steps: 30}
  - {<<: *searching, name: conjugate-gradient, optimizer: conjugate-gradient, inner_steps: 30}
