-- Size, arithmetic and time; the times are medians over the seeds, and leave out the first epoch.
WITH timed AS (SELECT study, run_id, median(seconds) AS epoch FROM epochs WHERE epoch > 1 GROUP BY ALL)
SELECT study, label, any_value(n_parameters) AS n_parameters, any_value(macs) AS macs,
  round(median(epoch), 3) AS epoch_seconds, round(median(inference_us)) AS inference_us
FROM runs JOIN timed USING (study, run_id)
WHERE study LIKE '%-cost' GROUP BY ALL ORDER BY study, label
