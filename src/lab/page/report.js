// report.js: lays out the report of one run.
/* global data, el, fill, plural, panel, findingCard, sentences, timelineView */

function contendedLocks(locks) {
    if (!locks.length) return el('p.dim', 'No thread had to wait for a lock that it then took.');
    const row = (cell, values) => el('tr', values.map((value) => el(cell, value)));
    return el('table', row('th', ['Lock', 'Waits', 'Times taken', 'Time waited (roughly)', 'Last waited for in']),
        locks.map((lock) => row('td', [
            el('code', lock.lock),
            [el('meter', {max: locks[0].waits, value: lock.waits}), lock.waits.toLocaleString('en')],
            lock.acquisitions.toLocaleString('en'), `${Math.round(lock.waited / 1e6)} ms`, el('code', lock.at)])));
}

function showReport() {
    const {summary, program, findings} = data;
    const timeline = data.timeline && timelineView(data.timeline, findings);
    const verdict = summary.errors ? ['error', plural(summary.errors, 'error')]
        : data.complete ? ['good', 'No errors in this run'] : ['note', 'No errors in what was observed'];
    const facts = [
        summary.notes && plural(summary.notes, 'note'), summary.suppressed && `${summary.suppressed} suppressed`,
        summary.in_baseline && `${summary.in_baseline} in the baseline`,
        plural(summary.threads, 'thread'), plural(summary.events, 'event'),
        program.exit_code !== null && `exit code ${program.exit_code}`, program.signal !== null && `signal ${program.signal}`];
    fill(document.body, [
        el('header', el('h1', 'unravel'), el(`span.badge.${verdict[0]}`, verdict[1]), el('span.dim', facts.filter(Boolean).join(' \u00b7 '))),
        el('main.report',
            data.exploration && panel('exploration', 'Exploration', el('p', data.exploration.verdict)),
            sentences('Incomplete: not everything was observed', data.unobserved),
            timeline && panel('run', 'Timeline', timeline.node),
            findings.length > 0 && panel('findings', 'Findings', findings.map((finding, i) => findingCard(finding, data, i < 3,
                timeline && el('button.reveal', {onclick: () => timeline.reveal(i)}, 'Show on the timeline')))),
            timeline && panel('contended', 'Most contended locks', contendedLocks(data.timeline.contended)),
            sentences('Remarks', data.remarks))]);
}

showReport();
