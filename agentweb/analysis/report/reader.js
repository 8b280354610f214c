// Two stacks' transcripts of one sample, side by side. The address says which: #episode=STACK/KEY/OTHER.
const traceLinks = JSON.parse(byId("links").textContent);
const reading = { left: null, right: null, number: 0 };

function box(kind, title, text) {
  const made = element("div", "", `step ${kind}`);
  made.append(element("strong", title), element("pre", text));
  return made;
}

function stepBox(step) {
  if (!step) return element("div");
  const [kind, title, text, depth] = step;
  const made = box(kind, title, text);
  made.style.marginLeft = `${depth * 16}px`;
  return made;
}

function sideBySide(left, right) {
  const line = element("div", "", reading.right ? "pair" : "");
  for (const [side, content] of [["left", left], ["right", right]]) {
    if (!reading[side]) continue;
    const half = element("div", "", side);
    if (content.textContent) half.dataset.stack = reading[side].name;
    half.append(content);
    line.append(half);
  }
  return line;
}

// Titles are left out, since frameworks name their agents differently, and so is the spacing in a tool call.
function isSameStep(one, other) {
  const essence = ([kind, , text, , checksum]) => JSON.stringify([kind, text.replace(/\s+/g, ""), checksum]);
  return Boolean(one && other) && essence(one) === essence(other);
}

function promptBox(transcript) {
  if (!transcript?.prompt) return element("div");
  const made = element("details", "", "step");
  made.append(element("summary", "first prompt"), element("pre", transcript.prompt));
  return made;
}

function differencesBox(transcript) {
  const lines = transcript?.differences ?? [];
  return lines.length ? box("error", "differs from the gold", lines.join("\n")) : element("div");
}

function showSteps(left, right) {
  const [ours, theirs] = [left?.steps ?? [], right?.steps ?? []];
  const lines = [sideBySide(promptBox(left), promptBox(right))];
  let fork = null;
  for (let place = 0; place < Math.max(ours.length, theirs.length); place++) {
    if (left && right && !fork && !isSameStep(ours[place], theirs[place])) {
      fork = element("p", `They first differ at step ${place + 1}`, "fork");
      lines.push(fork);
    }
    lines.push(sideBySide(stepBox(ours[place]), stepBox(theirs[place])));
  }
  lines.push(sideBySide(differencesBox(left), differencesBox(right)));
  if (left && right && !fork) lines.unshift(element("p", "They took the same steps", "same"));
  byId("steps").replaceChildren(...lines);
  byId("reading").scrollTop = 0;
  fork?.scrollIntoView({ block: "center" });
}

function showFacts(side, transcript) {
  const { grid } = view;
  const stack = reading[side];
  const options = grid.stacks.filter((one) => one.episodes[reading.number]).map((one) => new Option(one.name, one.id));
  byId(`${side}-stack`).replaceChildren(...(side === "right" ? [new Option("no other stack", "none")] : []), ...options);
  byId(`${side}-stack`).value = stack?.id ?? "none";
  byId(`${side}-stack`).hidden = side === "right" && options.length < 2;
  byId(`${side}-facts`).replaceChildren();
  if (!transcript) return;
  const episode = episodeOf(stack, reading.number);
  const key = rowOf(grid, reading.number).key;
  const reasonFor = (name) => (Object.hasOwn(transcript.reasons, name) ? ` (${transcript.reasons[name]})` : "");
  const scores = grid.scores.flatMap((name, place) =>
    episode.scores[place] === null ? [] : [`${name} ${figure(episode.scores[place])}${reasonFor(name)}`],
  );
  const own = element("a", "link");
  own.href = `#episode=${stack.id}/${key}`;
  byId(`${side}-facts`).append([episode.outcome, ...scores, `${transcript.seconds} s`, ""].join(" · "), own);
  if (traceLinks[stack.entry] && !data.missing.includes(episode.outcome)) {
    const trace = element("a", "MLflow trace");
    Object.assign(trace, { href: traceLinks[stack.entry] + key, target: "_blank", rel: "noreferrer" });
    byId(`${side}-facts`).append(" · ", trace);
  }
}

// The stack that fared most differently on this sample.
function rivalOf(stack, number) {
  const own = episodeOf(stack, number);
  const distance = (other) => {
    const episode = episodeOf(other, number);
    return Math.abs((scoreOf(episode) ?? 0) - (scoreOf(own) ?? 0)) + (episode.said === own.said ? 0 : 1e-9);
  };
  const others = view.grid.stacks.filter((other) => other !== stack && other.episodes[number]);
  return others.sort((a, b) => distance(b) - distance(a))[0] ?? null;
}

async function openAddress() {
  const address = location.hash;
  const [, stackId, key, otherId] = address.match(/^#episode=([^/]+)\/([^/]+)\/?(.*)$/) ?? [];
  const gridNumber = data.grids.findIndex((grid) => grid.stacks.some((stack) => stack.id === stackId));
  const grid = data.grids[gridNumber];
  const number = grid?.rows.findIndex((row) => row[0] === key) ?? -1;
  const left = grid?.stacks.find((stack) => stack.id === stackId);
  if (!left?.episodes[number]) {
    byId("reader").close();
    if (!stackId) return;
    byId("count").textContent = "The episode of that link is not in this report.";
    return byId("episodes").scrollIntoView();
  }
  if (grid !== view.grid) await chooseGrid(gridNumber);
  const chosen = grid.stacks.find((stack) => stack.id === otherId && stack.episodes[number]);
  const right = otherId === "none" ? null : (chosen ?? rivalOf(left, number));
  const [ours, theirs] = await Promise.all([left, right].map((stack) => transcriptOf(grid, stack, number)));
  if (address !== location.hash) return;
  Object.assign(reading, { left, right, number });
  const row = rowOf(grid, number);
  const columns = grid.columns.flatMap((name, place) => (row.values[place] ? [`${name}: ${row.values[place]}`] : []));
  const about = [["question", ours.question], ["gold", ours.gold], ["columns", columns.join("\n")]];
  byId("reader-title").textContent = `Sample ${row.title}`;
  byId("sample").replaceChildren(...about.filter(([, text]) => text).map(([title, text]) => box(title, title, text)));
  showFacts("left", ours);
  showFacts("right", theirs);
  byId("back").disabled = neighbour(-1) === undefined;
  byId("on").disabled = neighbour(1) === undefined;
  if (!byId("reader").open) {
    byId("reader").showModal();
    byId("reading").focus();
  }
  showSteps(ours, theirs);
}

// The next sample among those that the filters leave, in this direction, that the left stack has.
function neighbour(direction) {
  const own = view.shown.filter((number) => reading.left.episodes[number]);
  return own.includes(reading.number) ? own[own.indexOf(reading.number) + direction] : undefined;
}

function goTo(number) {
  const key = rowOf(view.grid, number).key;
  location.replace(`#episode=${byId("left-stack").value}/${key}/${byId("right-stack").value}`);
}

byId("left-stack").onchange = byId("right-stack").onchange = () => goTo(reading.number);
byId("back").onclick = () => goTo(neighbour(-1));
byId("on").onclick = () => goTo(neighbour(1));
byId("close").onclick = () => byId("reader").close();
byId("reader").onclose = () => {
  if (byId("reader").open || !location.hash.startsWith("#episode=")) return;
  history.replaceState(null, "", "#episodes");
  if (!byId("episodes").contains(document.activeElement)) byId("episodes").scrollIntoView();
};
addEventListener("hashchange", openAddress);
openAddress();
