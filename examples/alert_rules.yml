# Prometheus rules for streamscore's collector. Check them with: promtool check rules FILE
groups:
  - name: streamscore
    rules:
      - alert: ModelAlertFiring
        expr: streamscore_alert_state{state="firing"} == 1
        for: 10m
        annotations:
          summary: "{{ $labels.alert }} is firing {{ $labels.group }}"

      # The same idea without an Alert object. It makes no allowance for the number of groups, so
      # it looks at all rows together.
      - alert: RocAucBelowFloor
        expr: streamscore_confidence_bound{metric="roc_auc", side="upper", scope="all"} < 0.85
        for: 30m
        annotations:
          summary: "ROC-AUC over {{ $labels.window }} is at most {{ $value | humanize }}"

      - alert: ScoresDrifted
        expr: >
          streamscore_drift{metric="psi", scope="all"} > 0.25
        for: 1h
        annotations:
          summary: "The scores over {{ $labels.window }} have moved away from the reference"

      - alert: LabelsArriveTooLate
        expr: rate(streamscore_late_rows_total[1h]) > 0.05 * rate(streamscore_rows_total[1h])
        for: 1h
        annotations:
          summary: "Over 5% of labels are older than the monitor keeps"
