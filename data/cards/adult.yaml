title: Income in the 1994 US census (Adult)
credit: Becker and Kohavi 1996; UCI Machine Learning Repository; CC BY 4.0
notes: The download holds the training and test parts together, 48,842 rows.
source: openml/1590
prepare: synthgrid.data.cards.prepare:adult
missing: ["?"]
target: {column: income, value: ">50K"}
sensitive: [sex, race]
