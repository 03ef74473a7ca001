-- Accuracy averaged over the SNRs, and its loss against training under the test condition.
SELECT study, series, test, seeds, seeds_at_chance, round(mean_accuracy, 4) AS accuracy,
  round(ci_low, 4) AS ci_low, round(ci_high, 4) AS ci_high, round(mismatch_loss, 4) AS mismatch_loss,
  round(mismatch_ci_low, 4) AS mismatch_ci_low, round(mismatch_ci_high, 4) AS mismatch_ci_high
FROM robustness WHERE study NOT LIKE '%-cost' ORDER BY study, series, test
