-- Each series less its study's baseline, paired by seed.
SELECT study, series, test, metric, round(difference, 4) AS difference, round(ci_low, 4) AS ci_low,
  round(ci_high, 4) AS ci_high, round(p_value, 4) AS p_value, verdict
FROM comparisons ORDER BY study, series, test, metric
