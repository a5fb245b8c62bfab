# synthpop for the `command` adapter. It needs the R packages synthpop and nanoparquet.
#   sample_command: [Rscript, run_synthpop.R, "{train}", "{out}", "{rows}", "{seed}", cart]
# synthpop fits and draws in one call, so there is no fit_command.

arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[3])
train <- as.data.frame(nanoparquet::read_parquet(arguments[1]))

# synthpop models numbers and factors, under names that can stand in a formula.
plain <- lapply(train, function(x) {
  if (is.numeric(x) || inherits(x, c("POSIXct", "Date"))) as.numeric(x) else factor(x)
})
names(plain) <- paste0("v", seq_along(plain))
plain <- as.data.frame(plain)
varies <- vapply(plain, function(x) length(unique(x)) > 1, logical(1))

# It needs two columns. Constants, or a lone column, are resampled.
set.seed(as.integer(arguments[4]))
drawn <- plain[sample.int(nrow(plain), rows, replace = TRUE), , drop = FALSE]
if (sum(varies) > 1) {
  made <- synthpop::syn(
    plain[varies],
    method = arguments[5], k = rows, seed = as.integer(arguments[4]), print.flag = FALSE
  )
  drawn[varies] <- made$syn[names(plain)[varies]]
}

drawn[] <- Map(function(x, original) {
  if (!is.numeric(original) && !inherits(original, c("POSIXct", "Date"))) return(as.character(x))
  if (is.factor(x)) x <- as.numeric(as.character(x))  # It makes factors of few numbers.
  if (inherits(original, "Date")) x <- x * 86400
  if (is.numeric(original)) x else .POSIXct(x, tz = "UTC")
}, drawn, train)
names(drawn) <- names(train)
nanoparquet::write_parquet(drawn, arguments[2])
