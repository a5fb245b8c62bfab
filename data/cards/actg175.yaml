title: Zidovudine with didanosine against zidovudine alone in HIV infection
credit: Hammer et al. 1996; Python package lifelines
notes: >-
  All four arms are kept and refilled; the analysis compares two. Patient numbers do not
  follow recruitment.
source: lifelines/ACTG175.csv
keep: [age, wtkg, hemo, homo, drugs, karnof, oprior, z30, preanti, race, gender, symptom, cd40, cd80]
columns: {strat: categorical}
id: pidnum
arm: {column: arms, treated: 1, control: 0, others: omit}
strata: [strat]
analysis: {model: cox, time: days, event: cens, strata: [strat]}
