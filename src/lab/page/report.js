// report.js: lays out the report of one run.
/* global data, el, fill, inert, plural, panel, colour, threadTag, causeView, findingCard, sentences, timelineView */

function contendedLocks(locks) {
    if (!locks.length) return el('p.dim', 'No thread had to wait for a lock that it then took.');
    const row = (cell, values) => el('tr', values.map((value) => el(cell, value)));
    return el('table', row('th', ['Lock', 'Waits', 'Times taken', 'Time waited (roughly)', 'Last waited for in']),
        locks.map((lock) => row('td', [
            el('code', lock.lock),
            [el('meter', {max: locks[0].waits, value: lock.waits}), lock.waits.toLocaleString('en')],
            lock.acquisitions.toLocaleString('en'), `${Math.round(lock.waited / 1e6)} ms`, el('code', lock.at)])));
}

// A column for each thread, as in `unravel explain`.
function storyView(story) {
    const names = new Map(story.threads);
    let above = {};
    const rowView = (row) => {
        if (!('text' in row)) {
            const words = [row.reason && `${names.get(above.thread)} is ${row.reason}`, row.folded].filter(Boolean);
            return el(`tr.gap.${row.reason || ''}`, el('td'), el('td', {colSpan: story.threads.length + 2}, words.join('; ')));
        }
        const moved = row.thread !== above.thread || row.where !== above.where;
        above = row;
        return el(`tr.${colour(row.thread)}.${row.key ? 'key-step' : ''}`, el('td.dim', row.label),
            story.threads.map(([id]) => el(id === row.thread ? 'td.step' : 'td', id === row.thread && row.text)),
            el('td.dim', moved && row.where), el('td.statement', {title: inert(row.source)}, moved && row.source));
    };
    return [causeView(story), el('p.dim', story.ending),
        el('div.story', el('table', el('tr', el('th'), story.threads.map(([id, name]) => el('th', threadTag(id, name)))),
            story.rows.map(rowView)))];
}

function showReport() {
    const {summary, program, findings} = data;
    const timeline = data.timeline && timelineView(data.timeline, findings);
    const verdict = summary.errors ? ['error', plural(summary.errors, 'error')]
        : data.complete ? ['good', data.exploration ? 'No errors in these runs' : 'No errors in this run'] : ['note', 'No errors in what was observed'];
    const facts = [
        summary.notes && plural(summary.notes, 'note'), summary.suppressed && `${summary.suppressed} suppressed`,
        summary.in_baseline && `${summary.in_baseline} in the baseline`,
        plural(summary.threads, 'thread'), plural(summary.events, 'event'),
        program.exit_code !== null && `exit code ${program.exit_code}`, program.signal !== null && `signal ${program.signal}`];
    fill(document.body, [
        el('header', el('h1', 'unravel'), el(`span.badge.${verdict[0]}`, verdict[1]), el('span.dim', facts.filter(Boolean).join(' \u00b7 '))),
        el('main.report',
            data.exploration && panel('exploration', 'Exploration', el('p', `The search found ${data.exploration.verdict}.`)),
            sentences('Incomplete: not everything was observed', data.unobserved),
            data.story && panel('failure', 'The failing run', storyView(data.story)),
            timeline && panel('run', 'Timeline', timeline.node),
            findings.length > 0 && panel('findings', 'Findings', findings.map((finding, i) => findingCard(finding, data, i < 3,
                timeline && timeline.has(finding.id) && el('button.reveal', {onclick: () => timeline.reveal(finding.id)}, 'Show on the timeline')))),
            timeline && panel('contended', 'Most contended locks', contendedLocks(data.timeline.contended)),
            sentences('Remarks', data.remarks))]);
}

showReport();
