-- Each value of a parameter less its reference, paired by seed, for the four questions.
SELECT study, parameter, value, reference, baseline, test, metric, seeds, round(difference, 4) AS difference,
  round(ci_low, 4) AS ci_low, round(ci_high, 4) AS ci_high, verdict, seeds_needed
FROM effects WHERE study IN ('se-reduction', 'tdia-window', 'penalty-weights', 'beta-pairs')
ORDER BY study, parameter, baseline, metric, test, try_cast(value AS DOUBLE), value
