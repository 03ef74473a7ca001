-- Accuracy in each cell, with that of the weakest class over all seeds.
WITH classes AS (
  SELECT study, arm, cell, test, true_class,
    coalesce(sum(count) FILTER (true_class = predicted_class), 0) / sum(count) AS share
  FROM confusion GROUP BY ALL
), weakest AS (
  SELECT study, arm, cell, test, first(true_class ORDER BY share, true_class) AS weakest_class,
    min(share) AS weakest
  FROM classes GROUP BY ALL
)
SELECT study, label, test, seeds, round(accuracy, 4) AS accuracy, round(ci_low, 4) AS ci_low,
  round(ci_high, 4) AS ci_high, weakest_class, round(weakest, 4) AS weakest
FROM summary JOIN weakest USING (study, arm, cell, test)
WHERE study NOT LIKE '%-cost'
ORDER BY study, label, test_condition, coalesce(test_ebn0_db, test_snr_db)
