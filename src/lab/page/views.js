// views.js: the pieces that the report and the lab share.
// Invariant: text reaches the page only through el(), as text nodes.
'use strict';
/* exported data, el, inert, fill, baseName, threadName, plural, colour, threadTag, sourceLine, causeView, findingCard, sentences, panel */

const data = JSON.parse(document.getElementById('data').textContent);

// Controls and marks of direction are spelled out, as in the terminal.
function inert(text) {
    // eslint-disable-next-line no-control-regex
    return String(text).replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069]/g,
        (c) => (c < '\u0100' ? '\\x' : '\\u') + c.charCodeAt(0).toString(16).padStart(2, '0'));
}

function fill(node, children) {
    for (const child of children.flat(Infinity)) {
        if (child || child === 0) node.append(child instanceof Node ? child : inert(child));
    }
    return node;
}

// el('button.main', {onclick}, 'text', ...children). The properties may be left out.
function el(name, ...children) {
    const [tag, ...classes] = name.split('.');
    const node = document.createElement(tag);
    node.classList.add(...classes.filter(Boolean));
    if (children[0] && children[0].constructor === Object) Object.assign(node, children.shift());
    return fill(node, children);
}

function svg(tag, attributes, ...children) {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return fill(node, children);
}

const plural = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
const colour = (thread) => `t${thread % 8}`;
const baseName = (path) => path.slice(path.lastIndexOf('/') + 1);
const threadName = (id, name) => name || (id ? `thread ${id}` : 'main');
const threadTag = (id, name) => el(`span.tag.${colour(id)}`, threadName(id, name));
const panel = (name, title, ...children) => el(`section.panel.${name}`, el('h2', title), children);

const causeView = ({title, cause}) => cause && el('p.verdict', title && el('b', `${title}. `), cause);

function sourceLine(number, text) {
    const syntax = /(\/\/.*|\/\*.*?\*\/|"(?:\\.|[^"\\])*"|^\s*#\s*\w+|\b(?:if|else|for|while|do|return|static|struct|const|void|int|long|char|bool|enum|auto|break|continue|fn|let|mut)\b)/;
    const kindOf = (token) => ({'/': 'comment', '"': 'string'}[token[0]] || 'keyword');
    const tokens = text.slice(0, 400).split(syntax);
    return el('div.line', el('span.number', number),
        el('code', tokens.map((token, i) => (i % 2 ? el(`span.${kindOf(token)}`, token) : token))));
}

function position(frame) {
    return frame.file && frame.line ? `${baseName(frame.file)}:${frame.line}`
        : `${frame.module || ''}+${frame.offset}`;
}

function stackView(stack) {
    return el('ol.stack', stack.map((frame) => el(frame.library ? 'li.dim' : 'li',
        el('b', frame.function || '?'), ' ', el('span.dim', {title: inert(frame.file || '')}, position(frame)))));
}

function excerpt(frame, report) {
    const lines = frame && report.excerpts[frame.file];
    if (!lines) return null;
    const numbers = [-2, -1, 0, 1, 2].map((apart) => frame.line + apart).filter((n) => n in lines);
    return el('div.source', numbers.map((number) => {
        const line = sourceLine(number, lines[number]);
        line.classList.toggle('here', number === frame.line);
        return line;
    }));
}

const objectName = (object) => object.name || object.address;

function eventView(event, report) {
    const held = event.locks && event.locks.map((hold) => objectName(hold.lock)).join(', ');
    return el(`div.event.${colour(event.thread)}`,
        el('h4', threadTag(event.thread, event.thread_name), ' ', event.description),
        excerpt(event.stack.find((frame) => frame.source), report),
        stackView(event.stack),
        event.locks && el('p.dim', `Holding ${held || 'no lock'}.`),
        event.caveat && el('p.dim', event.caveat),
        event.created_at.length > 0 &&
            el('details', el('summary', 'Where the thread was created'), stackView(event.created_at)));
}

// Threads on a ring. Each points at the thread that it waits for, or else at the object.
function waitForGraph(events) {
    const nodes = new Map();
    const node = (key, label, style) => {
        if (!nodes.has(key)) nodes.set(key, {label, style});
        return nodes.get(key);
    };
    const thread = (id, name) => node(id, threadName(id, name), colour(id));
    const waits = events.slice(0, 12).filter((event) => event.object || event.target_thread !== null);
    waits.forEach((event) => thread(event.thread, event.thread_name));
    const edges = waits.map((event) => ({
        from: thread(event.thread),
        to: event.target_thread === null ? node(event.object.address, objectName(event.object), 'object')
            : thread(event.target_thread),
        label: event.target_thread === null ? 'waits on' : event.object ? `wants ${objectName(event.object)}` : 'joins',
    }));
    const height = nodes.size > 2 ? 120 + 30 * nodes.size : 130;
    [...nodes.values()].forEach((each, i) => {
        const angle = Math.PI + 2 * Math.PI * i / nodes.size;
        each.x = 320 + 230 * Math.cos(angle);
        each.y = height / 2 + (height / 2 - 25) * Math.sin(angle);
        each.half = 14 + 3.8 * each.label.length;
    });
    const edgeView = ({from, to, label}) => {
        const dx = to.x - from.x, dy = to.y - from.y, length = Math.hypot(dx, dy) || 1;
        const bend = {x: (from.x + to.x) / 2 + 50 * dy / length, y: (from.y + to.y) / 2 - 50 * dx / length - (from === to) * 90};
        const reach = Math.min((to.half + 5) / Math.abs(bend.x - to.x), 19 / Math.abs(bend.y - to.y));
        return [svg('path', {
            class: 'edge', 'marker-end': 'url(#head)',
            d: `M${from.x - (from === to) * 25},${from.y} Q${bend.x},${bend.y} ${to.x + (bend.x - to.x) * reach},${to.y + (bend.y - to.y) * reach}`,
        }), svg('text', {class: 'label', x: (from.x + to.x) / 4 + bend.x / 2, y: (from.y + to.y) / 4 + bend.y / 2}, label)];
    };
    return svg('svg', {class: 'graph', viewBox: `0 0 640 ${height}`, role: 'img', 'aria-label': 'Who waits for whom'},
        svg('marker', {id: 'head', viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: 'auto'},
            svg('path', {d: 'M0,0 L8,4 L0,8z'})),
        edges.map(edgeView),
        [...nodes.values()].map(({x, y, half, label, style}) => svg('g', {class: style},
            svg('rect', {x: x - half, y: y - 14, width: 2 * half, height: 28, rx: 14}), svg('text', {x, y}, label))));
}

// Its body is built when it is first opened, since a report may have thousands.
function findingCard(finding, report, open, extra) {
    const card = el('details.finding', el('summary', el(`span.badge.${finding.severity}`, finding.severity), finding.message));
    const build = () => card.children.length > 1 || fill(card, [
        finding.kind === 'deadlock' && waitForGraph(finding.events),
        el('div.events', finding.events.map((event) => eventView(event, report))),
        el('footer.dim', finding.location && `${finding.location.description}. `,
            `${finding.kind} id:${finding.id}, seen ${plural(finding.count, 'time')}`,
            finding.in_baseline && ', in the baseline', extra)]);
    card.addEventListener('toggle', build);
    card.open = open;
    if (open) build();
    return card;
}

function sentences(title, list) {
    return list.length > 0 && panel('warning', title, el('ul', list.map((sentence) => el('li', sentence))));
}
