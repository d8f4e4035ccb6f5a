# Prometheus rules for streamscore's series. Test them with: promtool test rules alert_rules_test.yml
groups:
  - name: streamscore
    rules:
      - alert: ModelAlertFiring
        expr: streamscore_alert_state{state="firing"} == 1
        for: 10m
        annotations:
          summary: "{{ $labels.alert }} is firing {{ $labels.group }}"

      # The same idea without an Alert object. It makes no allowance for the number of groups, so
      # it looks at all rows together. The first labels to come are seldom typical, so it waits
      # until half are in.
      - alert: RocAucBelowFloor
        expr: >
          streamscore_confidence_bound{metric="roc_auc", side="upper", scope="all"} < 0.85
          unless ignoring (metric, side) streamscore_label_coverage_ratio < 0.5
        for: 30m
        annotations:
          summary: "ROC-AUC over {{ $labels.window }} is at most {{ $value | humanize }}"

      - alert: ScoresDrifted
        expr: streamscore_drift{metric="psi", scope="all"} > 0.25
        for: 1h
        annotations:
          summary: "The scores over {{ $labels.window }} have moved away from the reference"

      # Every label counts in rows_total, late or not.
      - alert: LabelsArriveTooLate
        expr: rate(streamscore_late_rows_total[1h]) > 0.05 * rate(streamscore_rows_total[1h])
        for: 1h
        annotations:
          summary: "Over 5% of labels are older than the monitor keeps"

      # Without labels every metric is NaN, and no rule above can fire. This allows for a nightly job.
      - alert: LabelsHaveStopped
        expr: >
          increase(streamscore_join_joined_total[26h]) == 0
          and streamscore_join_waiting_predictions offset 26h > 0
        for: 1h
        annotations:
          summary: "Predictions are waiting, and none has got its label for over a day"

      # They came after `wait`, or under other ids than their predictions.
      - alert: LabelsFindNoPrediction
        expr: >
          increase(streamscore_join_expired_labels_total[1d])
          > 0.05 * increase(streamscore_join_joined_total[1d])
        for: 1h
        annotations:
          summary: "Labels are expiring without a prediction"

      # They are from a time whose ids have expired, so they could not be told from repeats.
      - alert: PredictionsLeftOut
        expr: increase(streamscore_join_stale_predictions_total[1h]) > 0
        annotations:
          summary: "Old predictions were left out"

      - alert: MetricsAreMissing
        expr: absent_over_time(streamscore_rows_total[10m])
        annotations:
          summary: "Nothing has been scraped from streamscore for 10 minutes"
