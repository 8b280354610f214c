_target_: agentweb.tasks.deep_research.DeepResearch
main_metric: [kpr, insight]
scorers:
  key_points: {_target_: agentweb.scoring.research.KeyPoints}
  quality: {_target_: agentweb.scoring.research.ReportQuality}
  visibility: {_target_: agentweb.scoring.visibility.Visibility}
