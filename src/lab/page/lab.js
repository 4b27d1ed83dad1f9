// lab.js: steps through one whole run, and asks the server for another when a choice changes.
// Invariant: the page is a function of `run` and `at`, and the link restores both.
/* global data, el, fill, inert, baseName, plural, colour, threadTag, sourceLine, causeView, findingCard, panel, sentences */

const PROCEED = 1, TIMEOUT = 2, SPURIOUS = 4, READER = 16, TRY = 32;
const ROWS_AROUND = 60, LIST_MAX = 60;

let run = null; // src/lab/view.c describes it
let at = 0; // how many steps have been taken
let shownFile = null;

const tag = (thread) => threadTag(thread, run.threads[thread]);
const button = (id, label, onclick, title = '') => el('button', {id, onclick, title}, label);
const seed = el('input', {id: 'seed', type: 'number', min: 0, value: 1, title: 'Seed'});
const slider = el('input.grow', {id: 'slider', type: 'range', min: 0, title: 'Step', oninput: () => go(slider.valueAsNumber)});
const parts = Object.fromEntries(['position', 'notice', 'tabs', 'code', 'choices', 'outcome', 'values', 'locks', 'steps', 'findings']
    .map((id) => [id, el('div', {id})]));

function replace(part, ...children) {
    part.replaceChildren();
    fill(part, children);
}

// Asking the server.

async function ask(name, route) {
    if (document.body.classList.contains('busy')) return null;
    document.body.classList.add('busy');
    replace(parts.notice, name === 'find' && 'Searching\u2026');
    try {
        const response = await fetch(name, {method: 'POST', body: JSON.stringify(route)});
        if (!response.ok) throw new Error(await response.text());
        return await response.json();
    } catch (error) {
        replace(parts.notice, error instanceof TypeError ? 'The lab is no longer running.' : `That did not work: ${error.message}.`);
        return null;
    } finally {
        document.body.classList.remove('busy');
    }
}

// A finding arises once both of its accesses have been made; any other, at the end.
function stepOfFinding(finding) {
    const awaited = new Set(finding.kind === 'data-race' ? finding.events : []);
    const makes = (step, event) => step.thread === event.thread && step.object === finding.location.address &&
        (step.kind === 'read') === (event.action === 'read');
    for (let i = 0; awaited.size && i < run.taken; i++) {
        for (const event of awaited) if (makes(run.steps[i], event)) awaited.delete(event);
        if (!awaited.size) return i + 1;
    }
    return run.taken;
}

function adopt(answer, step) {
    if (answer && answer.verdict) replace(parts.notice, `The search found ${answer.verdict}.`);
    if (!answer || !answer.steps) return;
    run = answer;
    run.users = new Map();
    for (const {object, thread} of run.steps) run.users.set(object, (run.users.get(object) || new Set()).add(thread));
    run.cards = run.report.findings.slice(0, LIST_MAX)
        .map((finding) => ({from: stepOfFinding(finding), node: findingCard(finding, run.report, false)}));
    slider.max = run.taken;
    shownFile = null;
    go(step);
}

function choicesSoFar() {
    let left = at;
    return run.choices.flatMap(([thread, wake, choice, times]) => {
        const kept = Math.min(times, left);
        left -= kept;
        return kept ? [[thread, wake, choice, kept]] : [];
    });
}

async function choose(thread, wake, choice) {
    const step = at + 1;
    adopt(await ask('run', {setup: run.setup, choices: [...choicesSoFar(), [thread, wake, choice, 1]]}), step);
}

const seedValue = () => Math.abs(Math.trunc(seed.valueAsNumber)) || 0;

async function goOnAtRandom() {
    const choices = at < run.taken ? choicesSoFar() : [];
    adopt(await ask('run', {setup: run.setup, choices, random: seedValue()}), Infinity);
}

async function findFailure() {
    adopt(await ask('find', {random: seedValue()}), Infinity);
}

async function save() {
    const answer = await ask('schedule', {setup: run.setup, choices: run.choices});
    if (!answer) return;
    const name = `${data.program}.schedule`;
    el('a', {href: URL.createObjectURL(new Blob([answer.schedule])), download: name}).click();
    replace(parts.notice, `Saved. Replay it with: unravel replay ${name} -- PROGRAM`);
}

// The link.

let linkTimer = 0;

function writeLink() {
    const choices = run.choices.map((row) => row.join('.')).join('_');
    history.replaceState(null, '', `#step=${at}&choices=${choices}&setup=${run.setup}`);
}

async function copyLink() {
    writeLink();
    await navigator.clipboard.writeText(location.href);
    replace(parts.notice, 'The link is copied. It restores these choices and this step.');
}

async function readLink() {
    const link = new URLSearchParams(location.hash.slice(1));
    if (link.has('setup')) {
        const choices = (link.get('choices') || '').split('_').filter(Boolean).map((row) => row.split('.').map(Number));
        adopt(await ask('run', {setup: link.get('setup'), choices}), Math.trunc(link.get('step')) || 0);
    }
    if (run) return;
    const notice = parts.notice.textContent;
    adopt(await ask('run', {}), 0);
    if (notice) replace(parts.notice, notice);
}

// Where things stand after `at` steps.

function liveThreads() {
    const rows = at < run.taken ? run.lists[run.standings[at]] : run.steps.slice(run.taken).map(({thread}) => [thread, 0, 1]);
    const threads = new Map(rows.map(([id, wakes, choices]) => [id, {id, wakes, choices}]));
    for (let i = at, unplaced = threads.size; unplaced && i < run.steps.length; i++) {
        const step = run.steps[i], thread = threads.get(step.thread);
        if (!thread || thread.place) continue;
        thread.next = thread.next || step;
        if (step.kind === 'start') continue; // it has no line, so the tag waits at the first one
        thread.place = step;
        unplaced--;
    }
    return [...threads.values()].filter(({next}) => next);
}

function variant({kind, intent}, choice, choices) {
    if (kind === 'read') return choice ? `${intent}, missing ${plural(choice, 'store')}` : intent;
    return choices > 1 ? `${intent}, waking waiter ${choice + 1}` : intent;
}

function showChoices(threads) {
    const planned = choicesAt();
    const offer = ({id}, wake, choice, label) => {
        const isPlanned = planned && planned[0] === id && planned[1] === wake && planned[2] === choice;
        const node = el(`button.choice.${isPlanned ? 'planned' : ''}`,
            {onclick: () => (isPlanned ? go(at + 1) : choose(id, wake, choice)), title: isPlanned ? 'Next in this run' : 'Rerun from this choice'}, label);
        Object.assign(node.dataset, {thread: id, wake});
        return node;
    };
    const offers = (thread) => {
        const {wakes, choices, next} = thread;
        const proceeds = Array.from({length: wakes & PROCEED ? choices : 0},
            (_, i) => offer(thread, PROCEED, i, variant(next, i, choices)));
        return [proceeds, !proceeds.length && el('span.blocked.dim', next.kind === 'wake' ? `waits on ${next.name}` : `waits to ${next.intent}`),
            wakes & TIMEOUT ? offer(thread, TIMEOUT, 0, next.kind === 'sleep' ? 'end the sleep' : 'time out') : null,
            wakes & SPURIOUS ? offer(thread, SPURIOUS, 0, 'wake spuriously') : null];
    };
    parts.choices.parentNode.hidden = !threads.length;
    replace(parts.choices, threads.map((thread) => el(`div.row.${colour(thread.id)}`,
        tag(thread.id), offers(thread), el('span.grow'), el('code.dim', thread.next.where))));
}

function choicesAt() {
    let left = at;
    return run.choices.find((row) => (left -= row[3]) < 0);
}

function showSource(threads, chosenFile) {
    const placed = threads.filter(({place}) => place && place.file >= 0);
    const focus = [run.steps[Math.min(at, run.taken - 1)], run.steps[at - 1], ...placed.map(({place}) => place)]
        .find((step) => step && step.file >= 0);
    const file = [chosenFile, focus && focus.file, shownFile, 0].find(Number.isInteger);
    if (!run.files.length) return replace(parts.code, el('p.dim', 'No source was found. Build with -g, or give --symbols.'));
    if (file !== shownFile) replace(parts.code, run.files[file].lines.map((text, i) => sourceLine(i + 1, text)));
    shownFile = file;
    replace(parts.tabs, run.files.map(({path}, i) => el(`button.tab.${i === file ? 'open' : ''}`,
        {onclick: () => showSource(threads, i), title: inert(path)}, baseName(path),
        i !== file && placed.filter(({place}) => place.file === i).slice(0, 4).map(({id}) => tag(id)))));
    for (const line of parts.code.querySelectorAll('.here')) {
        line.className = 'line';
        line.querySelectorAll('.tag').forEach((node) => node.remove());
    }
    for (const {id, place, next, wakes} of placed.filter((thread) => thread.place.file === file)) {
        const line = parts.code.children[place.line - 1], node = tag(id);
        if (!line) continue;
        node.classList.toggle('hollow', next !== place || !(wakes & PROCEED));
        line.className = `line here ${colour(id)}`;
        line.append(node);
    }
    if (focus && focus.file === file) keepInView(parts.code, parts.code.children[focus.line - 1]);
    return null;
}

function keepInView(box, child) {
    if (child && (child.offsetTop < box.scrollTop + 20 || child.offsetTop > box.scrollTop + box.clientHeight - 40)) {
        box.scrollTop = child.offsetTop - box.clientHeight / 2;
    }
}

function showValues() {
    const values = new Map();
    run.steps.forEach((step, i) => {
        if (!step.before || step.minor || run.users.get(step.object).size < 2) return;
        const known = values.get(step.object);
        if (i < at) values.set(step.object, {step, value: step.after || '?', writer: step.kind === 'read' ? known && known.writer : step});
        else if (!known) values.set(step.object, {step, value: step.before});
    });
    // What the explanation speaks of goes first, and what has only an address for a name goes last.
    const keys = new Set(run.steps.filter(({key}) => key).map(({object}) => object));
    const rank = ({step}) => /^(stack\d+@|heap\d|0x)/.test(step.name) - 2 * keys.has(step.object);
    replace(parts.values, values.size ? [...values.values()].sort((a, b) => rank(a) - rank(b)).slice(0, LIST_MAX).map(({step, value, writer}) =>
        el(`div.row.${writer && writer === run.steps[at - 1] ? `here.${colour(writer.thread)}` : ''}`,
            el('code', {title: inert(`${step.name} = ${value}`)}, `${step.name} = `, el('b', value)), el('span.grow'), writer && tag(writer.thread)))
        : el('p.dim', 'None in this run.'));
}

function showLocks(threads) {
    const objects = new Map();
    run.steps.forEach((step, i) => {
        if (['lock', 'wait', 'wake', 'signal', 'take', 'post'].includes(step.kind) && !objects.has(step.object)) {
            objects.set(step.object, {step, holders: []});
        }
        const lock = i < at && objects.get(step.mutex || step.object);
        if (!lock) return;
        if (step.kind === 'lock' && step.wake === PROCEED) {
            const others = lock.holders.filter(({thread, flags}) => thread !== step.thread && !(flags & step.flags & READER));
            if (!(step.flags & TRY && others.length)) lock.holders = [...lock.holders.filter((hold) => !others.includes(hold)), step];
        } else if (step.kind === 'unlock' || step.kind === 'wait') {
            const hold = lock.holders.findLast(({thread}) => thread === step.thread);
            lock.holders = lock.holders.filter((each) => each !== hold);
        }
    });
    parts.locks.parentNode.hidden = !objects.size;
    replace(parts.locks, [...objects.values()].slice(0, LIST_MAX).map(({step, holders}) => {
        const queue = threads.filter(({next, wakes}) => next.object === step.object && !(wakes & PROCEED) && ['lock', 'wake', 'take'].includes(next.kind));
        return el('div.row', el('code', step.name), el('span.grow'),
            holders.length > 0 && [el('span.dim', 'held by'), [...new Set(holders.map(({thread}) => thread))].map(tag)],
            queue.length > 0 && [el('span.dim', 'waiting'), queue.map(({id}) => tag(id))],
            !holders.length && !queue.length && el('span.dim', step.kind === 'lock' ? 'free' : 'no waiter'));
    }));
}

function showSteps() {
    const first = Math.max(0, at - ROWS_AROUND);
    const rows = run.steps.slice(first, Math.min(run.taken, at + ROWS_AROUND)).map((step, i) => {
        const number = first + i + 1, state = number > at ? 'ahead' : number === at ? 'here' : '';
        return el(`div.row.${colour(step.thread)}.${state}.${step.key && run.failed ? 'cause' : ''}.${step.minor && !step.key ? 'minor' : ''}`, {onclick: () => go(number)},
            el('span.number', number), tag(step.thread), el('code.grow', {title: inert(step.text)}, step.text), el('code.dim', step.where));
    });
    replace(parts.steps, rows);
    const current = rows[Math.max(0, at - first - 1)];
    parts.steps.scrollTop = current ? current.offsetTop - parts.steps.clientHeight / 2 : 0;
}

function showOutcome() {
    const [style, word] = run.failed ? ['error', 'Failed'] : run.cut ? ['note', 'Cut short'] : ['good', 'Passed'];
    replace(parts.outcome, at === run.taken && el(`section.panel.outcome.${style}`,
        el('p', el(`span.badge.${style}`, word), ' ', run.cut ? `The lab stopped this run after ${plural(run.taken, 'step')}.` : run.ending),
        run.output && el('pre.source', run.output.trimEnd()),
        causeView(run)),
    at === run.taken && sentences('Not observed', run.report.unobserved));
    const cards = run.cards.filter(({from}) => from <= at).map(({node}) => node);
    replace(parts.findings, cards.length > 0 && panel('findings', 'Found so far', cards));
}

function go(step) {
    if (!run) return;
    at = Math.max(0, Math.min(run.taken, step));
    slider.value = at;
    replace(parts.position, `Step ${at} of ${run.taken}`);
    const threads = liveThreads();
    showChoices(threads);
    showOutcome();
    showSource(threads);
    showValues();
    showLocks(threads);
    showSteps();
    // Browsers limit how often the address may change.
    clearTimeout(linkTimer);
    linkTimer = setTimeout(writeLink, 100);
}

document.body.classList.add('lab');
fill(document.body, [
    el('header', el('h1', 'unravel lab'), el('code', data.program), el('span.grow'),
        el('label.dim', 'Seed ', seed),
        button('random', 'Run at random', goOnAtRandom, 'Go on from this step with random choices; from the start if the run is over'),
        button('find', 'Find a failing interleaving', findFailure),
        button('link', 'Copy link', copyLink), button('save', 'Save schedule', save)),
    el('div.bar.transport',
        button('first', 'Start', () => go(0), 'Home'), button('back', '\u2190 Back', () => go(at - 1), 'Left arrow'),
        button('step', 'Step \u2192', () => go(at + 1), 'Right arrow'), button('last', 'End', () => go(Infinity), 'End'),
        slider, parts.position),
    parts.notice,
    el('main',
        el('div.column', el('section.panel.code', parts.tabs, parts.code), parts.findings),
        el('div.column', parts.outcome, panel('threads', 'Who goes next', parts.choices),
            el('div.pair', panel('values', 'Shared values', parts.values), panel('locks', 'Locks and conditions', parts.locks)),
            panel('steps', 'Steps', parts.steps)))]);
parts.code.className = 'source';
parts.notice.role = 'status';

document.addEventListener('keydown', (event) => {
    const target = {ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity}[event.key];
    if (target === undefined || event.target === seed || event.altKey || event.metaKey) return;
    event.preventDefault();
    go(target);
});
window.addEventListener('hashchange', readLink);
readLink();
