# The conclusions that the two sources draw. `nlda report --published published.csv` tests them, and
# docs/reports.md describes this file. A claim is `tuned` where its runs' settings were chosen to match the
# published values of the very quantity that it compares.

- source: Thesis §6.2.1 and conclusions
  claim: After as many epochs, natural descent has a lower J than ordinary descent
  column: criterion_value
  first_is: lower
  evidence: tuned
  cases:
    iris J1: [iris/natural-J1, iris/gradient-J1]
    iris J2: [iris/natural-J2, iris/gradient-J2]
    iris J3: [iris/natural-J3, iris/gradient-J3]
    pima 5 units: [pima-5/natural-J1, pima-5/gradient-J1]
    pima 10 units: [pima-10/natural-J1, pima-10/gradient-J1]
    xor3d J1: [xor3d/natural-J1, xor3d/gradient-J1]
    xor3d J2: [xor3d/natural-J2, xor3d/gradient-J2]
    xor3d J3: [xor3d/natural-J3, xor3d/gradient-J3]

- source: Thesis tables 6.1, 6.4 and 6.8
  claim: Natural descent converges in fewer epochs, so that 200 to 1067 of them beat 2000 ordinary ones
  column: criterion_value
  first_is: lower
  evidence: tuned
  cases:
    iris J1: [iris-equal-cost/natural-J1, iris/gradient-J1]
    iris J2: [iris-equal-cost/natural-J2, iris/gradient-J2]
    iris J3: [iris-equal-cost/natural-J3, iris/gradient-J3]
    pima 5 units: [pima-equal-cost/natural-J1-5, pima-5/gradient-J1]
    pima 10 units: [pima-equal-cost/natural-J1-10, pima-10/gradient-J1]
    xor3d J1: [xor3d-equal-cost/natural-J1, xor3d/gradient-J1]
    xor3d J2: [xor3d-equal-cost/natural-J2, xor3d/gradient-J2]
    xor3d J3: [xor3d-equal-cost/natural-J3, xor3d/gradient-J3]

- source: Thesis §6.2.1, §6.3.1 and §6.4
  claim: At equal cost, natural descent has a lower J than ordinary descent
  column: criterion_value
  first_is: lower
  note: The thesis counts operations. Here both get the same measured time, each at its best learning rate.
  cases:
    iris J1: [iris-equal-time/natural-J1, iris-equal-time/gradient-J1]
    iris J3: [iris-equal-time/natural-J3, iris-equal-time/gradient-J3]
    pima: [pima-equal-time/natural-J1, pima-equal-time/gradient-J1]
    xor3d J1: [xor3d-equal-time/natural-J1, xor3d-equal-time/gradient-J1]
    xor3d J3: [xor3d-equal-time/natural-J3, xor3d-equal-time/gradient-J3]
    thyroid J1: [thyroid-equal-time/natural-J1, thyroid-equal-time/gradient-J1]
    thyroid J3: [thyroid-equal-time/natural-J3, thyroid-equal-time/gradient-J3]

- source: Thesis §6.2.1
  claim: On iris, quasi-Newton and conjugate gradient reach a lower J than ordinary descent with a line search
  column: criterion_value
  first_is: lower
  evidence: tuned
  cases:
    quasi-Newton J1: [iris/quasi-newton-J1, iris/gradient+line-search-J1]
    quasi-Newton J3: [iris/quasi-newton-J3, iris/gradient+line-search-J3]
    conjugate gradient J1: [iris/conjugate-gradient-J1, iris/gradient+line-search-J1]
    conjugate gradient J3: [iris/conjugate-gradient-J3, iris/gradient+line-search-J3]

- source: Thesis §6.3.2
  claim: On pima, a converged network of 10 units overfits, and is less accurate than one of 5
  column: accuracy
  first_is: lower
  cases:
    line search: [pima-10/gradient+line-search-J1, pima-5/gradient+line-search-J1]
    quasi-Newton: [pima-10/quasi-newton-J1, pima-5/quasi-newton-J1]
    conjugate gradient: [pima-10/conjugate-gradient-J1, pima-5/conjugate-gradient-J1]

- source: Thesis §6.5
  claim: On thyroid, NLDA is more accurate than Fisher's linear discriminant
  column: accuracy
  first_is: higher
  cases:
    J1: [thyroid/quasi-newton-J1, thyroid/fisher]
    J3: [thyroid/quasi-newton-J3, thyroid/fisher]

- source: Thesis §6.5 and conclusions
  claim: NLDA finds rare classes better than a perceptron of the same size and optimiser
  column: balanced_accuracy
  first_is: higher
  note: As in the thesis, NLDA takes the nearest class mean and the perceptron its largest output.
  cases:
    inputs as given: [thyroid-perceptron/nlda-unscaled, thyroid-perceptron/perceptron-unscaled]
    inputs standardised: [thyroid/quasi-newton-J3, thyroid-perceptron/perceptron-quasi-newton]

- source: Thesis §6.5 and conclusions
  claim: NLDA also finds rare classes better when both have this program's penalty and decision rule
  column: balanced_accuracy
  first_is: higher
  note: This tests whether the thesis's conclusion is about the criterion, and not about the decision rule.
  cases:
    thyroid: [thyroid/nlda-default, thyroid/perceptron-default]

- source: Thesis §6.5
  claim: On thyroid, 8 chosen inputs give a higher accuracy than all 21
  column: accuracy
  first_is: higher
  note: The networks have 5 units with 8 inputs, and 8 units with 21.
  cases:
    quasi-Newton J1: [thyroid-8/quasi-newton-J1, thyroid/quasi-newton-J1]
    quasi-Newton J3: [thyroid-8/quasi-newton-J3, thyroid/quasi-newton-J3]
    conjugate gradient J1: [thyroid-8/conjugate-gradient-J1, thyroid/conjugate-gradient-J1]
    conjugate gradient J3: [thyroid-8/conjugate-gradient-J3, thyroid/conjugate-gradient-J3]

- source: Thesis, conclusions
  claim: The criterion J1 classifies better than J3
  column: accuracy
  first_is: higher
  cases:
    xor3d, quasi-Newton: [xor3d/quasi-newton-J1, xor3d/quasi-newton-J3]
    xor3d, conjugate gradient: [xor3d/conjugate-gradient-J1, xor3d/conjugate-gradient-J3]
    thyroid, quasi-Newton: [thyroid/quasi-newton-J1, thyroid/quasi-newton-J3]
    thyroid, conjugate gradient: [thyroid/conjugate-gradient-J1, thyroid/conjugate-gradient-J3]
    thyroid-8, quasi-Newton: [thyroid-8/quasi-newton-J1, thyroid-8/quasi-newton-J3]
    thyroid-8, conjugate gradient: [thyroid-8/conjugate-gradient-J1, thyroid-8/conjugate-gradient-J3]

- source: Thesis §7.2.1
  claim: On iris, Wald's test finds the relevant inputs, keeping both petal measurements longer than the sepal ones
  table: survival
  column: last_step_mean
  first_is: higher
  cases:
    petal length, sepal length: [iris-wald/net;input=petal_length, iris-wald/net;input=sepal_length]
    petal length, sepal width: [iris-wald/net;input=petal_length, iris-wald/net;input=sepal_width]
    petal width, sepal length: [iris-wald/net;input=petal_width, iris-wald/net;input=sepal_length]
    petal width, sepal width: [iris-wald/net;input=petal_width, iris-wald/net;input=sepal_width]

- source: Thesis §7.2.2
  claim: On pima, Wald's test finds the relevant inputs, keeping glucose and age longer than the three weakest
  table: survival
  column: last_step_mean
  first_is: higher
  cases:
    glucose, pregnancies: [pima-wald/net;input=glu, pima-wald/net;input=npreg]
    glucose, skin fold: [pima-wald/net;input=glu, pima-wald/net;input=skin]
    glucose, blood pressure: [pima-wald/net;input=glu, pima-wald/net;input=bp]
    age, pregnancies: [pima-wald/net;input=age, pima-wald/net;input=npreg]
    age, skin fold: [pima-wald/net;input=age, pima-wald/net;input=skin]
    age, blood pressure: [pima-wald/net;input=age, pima-wald/net;input=bp]

- source: Thesis §7.2.2
  claim: On pima, glucose and age alone give a higher accuracy than all inputs, or than glucose alone
  column: accuracy
  first_is: higher
  cases:
    all inputs: [pima-glucose-age/net, pima-5/conjugate-gradient-J1]
    glucose alone: [pima-glucose-age/net, pima-glucose/net]

- source: Thesis §7.3.1
  claim: On iris, Wilks's test cuts a network of 5 units down to 2
  table: findings
  column: last_width
  first_is: lower
  cases:
    iris: [iris-wilks/net, 2.5]

- source: Committee paper §5
  claim: The committee has a lower test error than its best member
  column: mse
  first_is: lower
  cases:
    friedman: [friedman/toolbox, friedman/toolbox-best-member]
    elevators: [elevators/toolbox, elevators/toolbox-best-member]
    stock: [stock/toolbox, stock/toolbox-best-member]
    bank: [bank/toolbox, bank/toolbox-best-member]

- source: Committee paper §4
  claim: The committee leaves out some of its 20 members
  column: members_kept
  first_is: lower
  cases:
    friedman: [friedman/toolbox, 20]
    elevators: [elevators/toolbox, 20]
    stock: [stock/toolbox, 20]
    bank: [bank/toolbox, 20]
