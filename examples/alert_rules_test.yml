# For: promtool test rules alert_rules_test.yml
rule_files:
  - alert_rules.yml
evaluation_interval: 5m
tests:
  - name: an alert of the library's pages for its group, and one that lacks data does not
    interval: 5m
    input_series:
      - series: streamscore_alert_state{alert="auc", group="fr", state="firing"}
        values: 0 1x6
      - series: streamscore_alert_state{alert="auc", group="jp", state="not_enough_data"}
        values: 1x7
    alert_rule_test:
      - { alertname: ModelAlertFiring, eval_time: 10m }
      - alertname: ModelAlertFiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: { alert: auc, group: fr, state: firing }
            exp_annotations: { summary: auc is firing fr }

  - name: a low ROC-AUC pages once its late labels are in, and an undefined one never does
    interval: 5m
    input_series:
      - series: streamscore_confidence_bound{metric="roc_auc", side="upper", scope="all", window="1d"}
        values: 0.8x30
      - series: streamscore_label_coverage_ratio{scope="all", window="1d"}
        values: 0.1x12 0.9x17
      - series: streamscore_confidence_bound{metric="roc_auc", side="upper", scope="all", window="1h"}
        values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
    alert_rule_test:
      - { alertname: RocAucBelowFloor, eval_time: 1h }
      - alertname: RocAucBelowFloor
        eval_time: 2h
        exp_alerts:
          - exp_labels: { metric: roc_auc, side: upper, scope: all, window: 1d }
            exp_annotations: { summary: ROC-AUC over 1d is at most 800m }

  - name: lasting drift pages
    interval: 5m
    input_series:
      - series: streamscore_drift{metric="psi", scope="all", window="1h"}
        values: 0.3x5 0.1 0.3x20
    alert_rule_test:
      - { alertname: ScoresDrifted, eval_time: 70m }
      - alertname: ScoresDrifted
        eval_time: 2h
        exp_alerts:
          - exp_labels: { metric: psi, scope: all, window: 1h }
            exp_annotations: { summary: The scores over 1h have moved away from the reference }

  - name: labels that are older than any window page, unless they are few
    interval: 5m
    input_series:
      - { series: streamscore_rows_total, values: 0+100x72 }
      - { series: streamscore_late_rows_total, values: 0+1x36 56+20x35 }
    alert_rule_test:
      - { alertname: LabelsArriveTooLate, eval_time: 3h }
      - alertname: LabelsArriveTooLate
        eval_time: 5h
        exp_alerts:
          - exp_annotations: { summary: Over 5% of labels are older than the monitor keeps }

  - name: a nightly label job is fine until it misses a night
    interval: 5m
    input_series:
      - { series: streamscore_join_joined_total, values: 0x287 900x287 1800x400 }
      - { series: streamscore_join_waiting_predictions, values: 10+1x977 }
    alert_rule_test:
      - { alertname: LabelsHaveStopped, eval_time: 20h }
      - { alertname: LabelsHaveStopped, eval_time: 47h }
      - { alertname: LabelsHaveStopped, eval_time: 72h }
      - alertname: LabelsHaveStopped
        eval_time: 77h
        exp_alerts:
          - exp_annotations:
              summary: Predictions are waiting, and none has got its label for over a day

  - name: labels that come after their predictions have expired page
    interval: 5m
    input_series:
      - { series: streamscore_join_joined_total, values: 0+100x100 }
      - { series: streamscore_join_expired_labels_total, values: 0+1x48 98+50x51 }
    alert_rule_test:
      - { alertname: LabelsFindNoPrediction, eval_time: 4h }
      - alertname: LabelsFindNoPrediction
        eval_time: 8h
        exp_alerts:
          - exp_annotations: { summary: Labels are expiring without a prediction }

  - name: a backfill that was left out pages
    interval: 5m
    input_series:
      - { series: streamscore_join_stale_predictions_total, values: 0x6 500x6 }
    alert_rule_test:
      - { alertname: PredictionsLeftOut, eval_time: 30m }
      - alertname: PredictionsLeftOut
        eval_time: 45m
        exp_alerts:
          - exp_annotations: { summary: Old predictions were left out }

  - name: a server that is down pages
    interval: 5m
    input_series:
      - { series: streamscore_rows_total, values: 5x6 }
    alert_rule_test:
      - { alertname: MetricsAreMissing, eval_time: 30m }
      - alertname: MetricsAreMissing
        eval_time: 45m
        exp_alerts:
          - exp_annotations: { summary: Nothing has been scraped from streamscore for 10 minutes }
