"""Answer a question in a few words, from the corpus."""

from pathlib import Path
from typing import ClassVar

from agentweb.core.component import Prompt
from agentweb.core.corpus import Catalog
from agentweb.core.samples import Dataset, TaskInfo
from agentweb.files.reading_sets import read_reading_set
from agentweb.tasks.base import CorpusTask, prompt
from agentweb.tasks.questions import QuestionTask


class QA(QuestionTask, CorpusTask):
    kind = "qa"
    info = TaskInfo("text", has_corpus=True)
    prompts: ClassVar[tuple[Prompt, ...]] = prompt("qa")

    def read(self, path: Path, catalog: Catalog) -> Dataset:
        found = None if path.is_dir() else read_reading_set(self.file)
        if found:
            return Dataset(found.questions.examples, [*self.file.notes(), *found.questions.notes])
        return self.questions(answers_required=True)
