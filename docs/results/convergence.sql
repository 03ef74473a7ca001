-- Learning curves, averaged over the seeds.
SELECT study, label, epoch, round(avg(train_accuracy), 4) AS train_accuracy,
  round(avg(val_accuracy), 4) AS val_accuracy, round(avg(val_loss), 4) AS val_loss
FROM epochs WHERE study LIKE '%-convergence%' AND stage = 'final'
GROUP BY ALL ORDER BY study, label, epoch
