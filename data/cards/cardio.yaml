title: Cardiovascular disease at a medical examination
credit: Svetlana Ulianova, Kaggle; its licence is not established, so do not redistribute it
notes: Age is in days. Impossible blood pressures are kept, as in published benchmarks.
source: openml/45547
columns: {gender: categorical}
target: cardio
sensitive: [gender]
