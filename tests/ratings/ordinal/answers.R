# Makes answers.json. Run from the project's root: Rscript tests/ratings/ordinal/answers.R
library(glmmTMB)
library(ordinal)

set.seed(1)
rows <- 900
stars <- data.frame(who = sample(90, rows, TRUE), what = sample(30, rows, TRUE))
stars$x <- round(rnorm(rows), 3)
felt <- 0.5 * stars$x + rnorm(90, 0, 0.8)[stars$who] + rnorm(30, 0, 0.6)[stars$what] + rlogis(rows)
stars$y <- 1 + findInterval(felt, c(-2, -1, 0, 1.5))
write.csv(stars, "tests/ratings/ordinal/stars.csv", row.names = FALSE)
stars <- transform(stars, who = factor(who), what = factor(what), good = y >= 4, y = ordered(y))

ordinal_answer <- function(fit, ...) {
  spreads <- if (inherits(fit, "clmm")) lapply(VarCorr(fit), function(v) sqrt(v[1]))
  list(
    formula = "y ~ x", options = list(ordinal = TRUE, ...), log_likelihood = c(logLik(fit)),
    spreads = spreads, thresholds = unname(fit$alpha), slope = unname(fit$beta),
    std_error = sqrt(vcov(fit)["x", "x"])
  )
}
binary <- glmmTMB(good ~ x + (1 | who) + (1 | what), stars, binomial)
answers <- list(
  plain = ordinal_answer(clm(y ~ x, data = stars)),
  raters = ordinal_answer(clmm(y ~ x + (1 | who), data = stars, nAGQ = 15), rater = "who"),
  items = ordinal_answer(clmm(y ~ x + (1 | what), data = stars), item = "what"),
  crossed = ordinal_answer(
    clmm(y ~ x + (1 | who) + (1 | what), data = stars), rater = "who", item = "what"
  ),
  binary = list(
    formula = "I(y >= 4) ~ x", options = list(rater = "who", item = "what"),
    log_likelihood = c(logLik(binary)), spreads = lapply(VarCorr(binary)$cond, function(v) sqrt(v[1])),
    thresholds = list(), slope = unname(fixef(binary)$cond[2]),
    std_error = sqrt(vcov(binary)$cond[2, 2]),
    item_errors = as.data.frame(ranef(binary))$condsd[91:120]
  )
)
jsonlite::write_json(
  answers, "tests/ratings/ordinal/answers.json", auto_unbox = TRUE, digits = 6, pretty = TRUE
)
