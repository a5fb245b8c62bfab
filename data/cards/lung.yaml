title: Death within a year in advanced lung cancer
credit: Loprinzi et al. 1994; R package survival
notes: Patients censored before one year are left out, and so is the follow-up time.
source: rdatasets/survival/cancer
prepare: synthgrid.data.cards.prepare:lung
drop: [time, status]
columns: {inst: categorical, sex: categorical}
target: died_in_1_year
sensitive: [sex]
