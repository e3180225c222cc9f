# Fisher's discriminant of §1.4.3.
data: {name: pima-768, gap_codes: false}  # the thesis takes the zeros for numbers
evaluation: {split: train, repeats: 1}
models:
  - {name: fisher, kind: fisher, rule: nearest-mean}
