_target_: agentweb.tasks.qa.QA
main_metric: [reward, accuracy, correct, f1]
scorers:
  reward: {_target_: agentweb.scoring.reward.Reward}
  correct: {_target_: agentweb.scoring.correct.Correct}
  overlap: {_target_: agentweb.scoring.overlap.Overlap}
  accuracy: {_target_: agentweb.scoring.accuracy.Accuracy}
  failures: {_target_: agentweb.scoring.accuracy.AnswerFailures}
