_target_: agentweb.tasks.web_recommendation.WebRecommendation
main_metric: ndcg_at_3
scorers:
  ranking: {_target_: agentweb.scoring.ranking.Ranking}
  failures: {_target_: agentweb.scoring.ranking.RankingFailures}
