title: Progabide against seizures, over four visits
credit: Thall and Vail 1990; R package MASS
source: rdatasets/MASS/epil
drop: [base, age]
id: subject
visit: period
arm: {column: trt, treated: progabide, control: placebo}
analysis:
  model: gee
  outcome: y
  covariates: [lbase, lage, V4]
  family: poisson
  correlation: exchangeable
