// timeline.js: a lane for each thread, on a canvas. The axis counts events, so order is exact.
// Invariant: a frame draws at most one mark for each pixel of a lane, however many strokes it has.
/* global el, inert, plural, colour */
/* exported timelineView */

function timelineView(timeline, findings) {
    const HOLD = 0, WAIT = 1, ARROW = 2, GUTTER = 170, AXIS = 26, ARROWS_MAX = 400, DEPTH_MAX = 2;
    const {lanes, texts, events} = timeline;
    const laneHeight = lanes.length > 12 ? 24 : 46;
    const strokes = timeline.strokes
        .map(([kind, lane, from, length, subject, at, other, unfinished]) =>
            ({kind, lane, from, to: from + length, subject, at, other, unfinished, depth: 0}))
        .sort((a, b) => a.from - b.from);
    const open = lanes.map(() => []);
    for (const stroke of strokes.filter(({kind}) => kind === HOLD)) {
        while (stroke.depth < DEPTH_MAX && open[stroke.lane][stroke.depth] > stroke.from) stroke.depth++;
        open[stroke.lane][stroke.depth] = stroke.to;
    }
    const marks = new Map(timeline.marks.map((mark) => [mark.id, mark])); // a search has findings of other runs too
    const detailed = new Set(timeline.detailed);
    const start = Math.max(0, Math.min(events, ...lanes.map((lane) => lane.first)) - 1), end = events + 1;
    const canvas = el('canvas', {tabIndex: 0});
    const status = el('p.status.dim');
    const pen = canvas.getContext('2d');
    let left = start, right = end, width = 0, styles = null, requested = false;

    const x = (number) => GUTTER + (number - left) / (right - left) * (width - GUTTER);
    const numberAt = (pixel) => left + (pixel - GUTTER) / (width - GUTTER) * (right - left);
    const y = (lane) => AXIS + (lane + 0.5) * laneHeight;
    const laneOf = ([process, thread]) => lanes.findIndex((lane) => lane.process === process && lane.thread === thread);

    function use(name, alpha = 1) {
        pen.fillStyle = pen.strokeStyle = styles.getPropertyValue(`--${name}`);
        pen.globalAlpha = alpha;
    }

    function line(x0, y0, x1, y1) {
        pen.beginPath();
        pen.moveTo(x0, y0);
        pen.lineTo(x1, y1);
        pen.stroke();
    }

    function drawAxis() {
        const rough = (right - left) * 170 / (width - GUTTER), unit = 10 ** Math.floor(Math.log10(rough));
        const step = Math.max(1, unit * [1, 2, 5, 10].find((times) => unit * times >= rough));
        for (let number = Math.ceil(left / step) * step; number < right; number += step) {
            use('line');
            line(x(number), 4, x(number), y(lanes.length));
            use('dim');
            const time = timeline.times[Math.floor(number / timeline.bucket)] || 0;
            pen.fillText(`event ${number.toLocaleString('en')} \u00b7 ${Math.round(time / 1e6)} ms`, x(number) + 5, 12);
        }
    }

    function drawSummary(lane, index) {
        const size = timeline.bucket, tall = laneHeight * 0.3;
        for (let i = Math.max(0, Math.floor(left / size)); i < lane.held.length && i * size < right; i++) {
            const from = Math.round(x(i * size)), wide = Math.round(x((i + 1) * size)) - from;
            const known = (number) => detailed.has(Math.floor(number / timeline.chunk));
            if (known(i * size) && known((i + 1) * size - 1)) continue;
            use(colour(lane.thread), 0.6);
            pen.fillRect(from, y(index), wide, -tall * Math.min(1, lane.held[i] / size));
            use('wait', 0.6);
            pen.fillRect(from, y(index), wide, tall * Math.min(1, lane.waited[i] / size));
        }
    }

    function box(stroke) {
        const tall = laneHeight * 0.32;
        return {top: stroke.kind === WAIT ? y(stroke.lane) + 2 : y(stroke.lane) - 1 - tall - stroke.depth * 4, tall};
    }

    function drawSpan(stroke, from, to) {
        const {top, tall} = box(stroke);
        use(stroke.kind === HOLD ? colour(lanes[stroke.lane].thread) : stroke.unfinished ? 'error' : 'wait');
        pen.fillRect(from, top, Math.max(1, to - from), tall);
        if (to - from < 30 || tall < 12) return;
        use('panel');
        pen.strokeRect(from, top, to - from, tall);
        const text = (stroke.kind === WAIT ? 'waits for ' : '') + inert(texts[stroke.subject]);
        const room = Math.floor((to - from - 8) / 6.3);
        pen.fillText(text.length > room ? `${text.slice(0, room - 1)}\u2026` : text, from + 4, top + tall / 2 + 1);
    }

    function drawArrow(stroke) {
        const x0 = x(stroke.from), y0 = y(stroke.other), x1 = x(stroke.to), y1 = y(stroke.lane);
        const angle = Math.atan2(y1 - y0, x1 - x0);
        line(x0, y0, x1, y1);
        for (const side of [-0.45, 0.45]) line(x1, y1, x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    }

    function drawFinding(finding, {at, earlier, threads}) {
        const isRace = finding.kind === 'data-race';
        const points = threads.map((thread, i) =>
            ({lane: laneOf(thread), x: x(isRace && i === 0 ? Math.min(at, earlier + 0.5) : at)}));
        use(finding.severity);
        if (isRace && points.every(({lane}) => lane >= 0)) {
            pen.setLineDash([4, 3]);
            line(points[0].x, y(points[0].lane), points[1].x, y(points[1].lane));
            pen.setLineDash([]);
        }
        for (const point of points.filter(({lane}) => lane >= 0)) {
            pen.beginPath();
            pen.arc(point.x, y(point.lane), 5, 0, 2 * Math.PI);
            pen.fill();
        }
    }

    function draw() {
        const height = AXIS + lanes.length * laneHeight, scale = window.devicePixelRatio;
        requested = false;
        width = canvas.clientWidth;
        if (width <= GUTTER) return;
        styles = getComputedStyle(canvas);
        Object.assign(canvas, {width: width * scale, height: height * scale});
        canvas.style.height = `${height}px`;
        pen.scale(scale, scale);
        Object.assign(pen, {font: '11px system-ui, sans-serif', textBaseline: 'middle'});
        drawAxis();
        lanes.forEach((lane, index) => {
            use(colour(lane.thread));
            pen.fillRect(x(lane.first), y(index) - 1, x(lane.last) - x(lane.first), 2);
            drawSummary(lane, index);
        });
        const arrows = [], painted = [];
        for (const stroke of strokes) {
            if (stroke.from > right) break;
            if (stroke.to < left) continue;
            const row = (stroke.lane * 2 + stroke.kind) * (DEPTH_MAX + 1) + stroke.depth;
            const to = Math.min(width, x(stroke.to));
            if (stroke.kind === ARROW) {
                arrows.push(stroke);
            } else if (!(to < painted[row])) {
                drawSpan(stroke, Math.max(GUTTER, x(stroke.from)), to);
                painted[row] = to + 1;
            }
        }
        use('dim');
        if (arrows.length <= ARROWS_MAX) arrows.forEach(drawArrow);
        findings.slice(0, 200).filter(({id}) => marks.has(id)).forEach((finding) => drawFinding(finding, marks.get(finding.id)));
        pen.clearRect(0, 0, GUTTER, height);
        pen.font = '600 12px system-ui, sans-serif';
        lanes.forEach((lane, index) => {
            use(colour(lane.thread));
            pen.fillText(inert(lane.label), 0, y(index), GUTTER - 10);
        });
        let summarised = false;
        for (let i = Math.floor(left / timeline.chunk); !summarised && i * timeline.chunk < right - 1; i++) summarised = !detailed.has(i);
        status.textContent = `Events ${Math.round(left).toLocaleString('en')} to ${Math.round(right - 1).toLocaleString('en')}.` +
            (arrows.length > ARROWS_MAX ? ' Zoom in to see the arrows.' : '') +
            (summarised ? ' Pale bars are shares of holding and waiting; single ones are kept at the start, the end and findings.' : '') +
            (timeline.threads > lanes.length ? ` Only the first ${lanes.length} of ${plural(timeline.threads, 'thread')} have lanes.` : '');
    }

    function show(from, to) {
        const span = Math.min(end - start, Math.max(8, to - from));
        left = Math.max(start, Math.min(from, end - span));
        right = left + span;
        if (!requested) requestAnimationFrame(draw);
        requested = true;
    }

    const zoom = (factor, at = (left + right) / 2) => show(at - (at - left) * factor, at + (right - at) * factor);
    const pan = (share) => show(left + share * (right - left), right + share * (right - left));

    canvas.addEventListener('wheel', (event) => {
        if (event.offsetX < GUTTER) return;
        event.preventDefault();
        zoom(1.003 ** event.deltaY, numberAt(event.offsetX));
        pan(event.deltaX / width);
    });
    canvas.addEventListener('pointermove', (event) => {
        if (event.buttons) pan(-event.movementX / (width - GUTTER));
        const stroke = strokes.findLast((each) => each.kind !== ARROW && x(each.from) <= event.offsetX + 1 &&
            event.offsetX - 1 <= x(each.to) && event.offsetY >= box(each).top && event.offsetY <= box(each).top + box(each).tall);
        canvas.title = stroke ? inert(`${stroke.kind === HOLD ? 'holds' : 'waits for'} ${texts[stroke.subject]}` +
            `${stroke.unfinished ? ', to the end' : ''}\n${texts[stroke.at]}`) : '';
    });
    canvas.addEventListener('keydown', (event) => {
        const action = {'+': () => zoom(0.5), '-': () => zoom(2), ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2)}[event.key];
        if (action) action();
    });
    new ResizeObserver(() => pan(0)).observe(canvas);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);

    const key = (style, text) => el('span.key', el(`i.${style}`), text);
    return {
        node: el('div.timeline',
            el('div.bar', key('hold', 'holds a lock'), key('wait', 'waits'), key('arrow', 'happens before'), key('mark', 'finding'),
                el('span.grow'), el('span.dim', 'Scroll to zoom, drag to move'),
                el('button', {id: 'zoom-in', title: 'Zoom in', onclick: () => zoom(0.5)}, '+'),
                el('button', {title: 'Zoom out', onclick: () => zoom(2)}, '\u2212'),
                el('button', {onclick: () => show(start, end)}, 'Fit')),
            el('div.lanes', canvas), status),
        has: (id) => marks.has(id),
        reveal(id) {
            const {at, earlier} = marks.get(id);
            show(Math.max(earlier || at, at - 500) - 30, at + 30);
            canvas.scrollIntoView({block: 'nearest'});
        },
    };
}
