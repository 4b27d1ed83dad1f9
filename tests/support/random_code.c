/* random_code.c: picks instructions and control flow, and tracks which flags are defined. */
#include "support/random_code.h"

#include "programs/driven/sequences.h"
#include "support/random_operands.h"

static void block(int depth, int length);

static int any_size(void) {
    return 1 << below(4);
}

static int wide_size(void) {
    return 2 << below(3);
}

static const char *either(int bytes) {
    return below(3) ? memory(bytes) : target(bytes);
}

static void need(unsigned flags) {
    if ((writer.defined & flags) == flags)
        return;
    say("cmp %s, %s", source(4), memory(4));
    writer.defined = ALL_FLAGS;
}

static const char *condition(void) {
    static const struct {
        const char *names[2];
        unsigned reads;
    } conditions[] = {{{"o", "no"}, OF}, {{"b", "ae"}, CF},          {{"e", "ne"}, ZF},
                      {{"s", "ns"}, SF}, {{"be", "a"}, CF | ZF},     {{"l", "ge"}, SF | OF},
                      {{"p", "np"}, PF}, {{"le", "g"}, SF | OF | ZF}};
    int chosen = below(G_N_ELEMENTS(conditions));
    need(conditions[chosen].reads);
    return conditions[chosen].names[below(2)];
}

static void two_operands(const char *mnemonic) {
    int bytes = any_size();
    const char *high = ONE_OF("ah", "bh", "ch", "dh");
    switch (below(8)) {
    case 0:
        say("%s %s, %s", mnemonic, high, memory_within(LEGACY_REGISTERS, 1, 1));
        break;
    case 1:
        say("%s %s, %s", mnemonic, memory_within(LEGACY_REGISTERS, 1, 1), high);
        break;
    case 2:
        say("%s %s, %d", mnemonic, either(bytes), below(256) - 128);
        break;
    case 3:
    case 4:
        say("%s %s, %s", mnemonic, either(bytes), source(bytes));
        break;
    default:
        say("%s %s, %s", mnemonic, target(bytes), either(bytes));
    }
}

static void move(void) {
    int bytes = 1 << below(2);
    if (below(3))
        two_operands("mov");
    else if (below(4))
        say("%s %s, %s", ONE_OF("movzx", "movsx"), target(4 << below(2)), either(bytes));
    else
        say("lea %s, [%s+%s*4+9]", target(wide_size()), source(8), source(8));
}

static void arithmetic(void) {
    int kind = below(5);
    if (kind == 0)
        need(CF);
    two_operands(kind == 0  ? ONE_OF("adc", "sbb")
                 : kind < 3 ? ONE_OF("add", "sub", "cmp")
                            : ONE_OF("and", "or", "xor", "test"));
    writer.defined = kind < 3 ? ALL_FLAGS : ALL_FLAGS & ~AF;
}

/* Those that set some flags and keep or spoil the rest. */
static void oddity(void) {
    int bytes = wide_size();
    const char *same = target(bytes);
    switch (below(9)) {
    case 0:
        say("%s %s", ONE_OF("inc", "dec"), either(any_size()));
        writer.defined |= ALL_FLAGS & ~CF;
        break;
    case 1:
        say("not %s", either(any_size()));
        break;
    case 2:
        say("%s %s", ONE_OF("mul", "imul"), either(any_size()));
        writer.defined = CF | OF;
        break;
    case 3:
        say("imul %s, %s%s", same, either(bytes), ONE_OF("", ", 77"));
        writer.defined = CF | OF;
        break;
    case 4:
        say("%s %s, %d", ONE_OF("bt", "bts", "btr", "btc"), either(bytes), below(16));
        writer.defined = (writer.defined & ZF) | CF;
        break;
    case 5:
        say("%s %s, %s", ONE_OF("bsf", "bsr"), same, either(bytes));
        writer.defined = ZF;
        break;
    case 6:
        say("xor %s, %s", same, same);
        writer.defined = ALL_FLAGS & ~AF;
        break;
    case 7:
        say("xchg %s, %s", same, target(bytes));
        break;
    default:
        if (below(4) == 0)
            say("prefetcht0 %s", memory(1));
        else
            say("%s", ONE_OF("cqo", "cdq", "cbw", "cdqe", "stc", "clc", "cmc", "sahf"));
    }
}

static void conditional(void) {
    const char *when = condition();
    int bytes = wide_size();
    if (below(2))
        say("set%s %s", when, either(1));
    else
        say("cmov%s %s, %s", when, target(bytes), either(bytes));
}

static void shift(void) {
    switch (below(5)) {
    case 0: /* the count may be 0, which changes no flag */
        say("%s %s, cl", ONE_OF("shl", "shr", "sar"), either(4 << below(2)));
        writer.defined &= ~(unsigned)(OF | AF);
        break;
    case 1:
        say("%s %s, %s", ONE_OF("shl", "rol"), either(4), ONE_OF("0", "32"));
        break;
    case 2:
        need(CF);
        say("%s %s, %d", ONE_OF("rol", "ror", "rcl", "rcr"), either(any_size()), 1 + below(7));
        writer.defined &= ~(unsigned)OF;
        break;
    default:
        say("%s %s, %d", ONE_OF("shl", "shr", "sar"), either(any_size()), 1 + below(7));
        writer.defined = CF | SF | ZF | PF;
    }
}

static void locked(void) {
    int kind = below(5), bytes = kind == 0 ? 8 << below(2) : any_size();
    const char *place = memory_within(ANYWHERE, bytes, bytes);
    if (kind == 0) {
        say("lock cmpxchg%db %s", bytes, place);
        writer.defined |= ZF;
    } else if (kind == 1) {
        say("xchg %s, %s", place, target(bytes));
    } else {
        say("lock %s %s, %s", ONE_OF("add", "sub", "xadd", "cmpxchg"), place, target(bytes));
        writer.defined = ALL_FLAGS;
    }
}

static void string(void) {
    bool backwards = !below(4), compares = !below(3);
    say("mov esi, %d\nmov edi, %d\nmov ecx, %d", ARENA + 256 + below(256), ARENA + 256 + below(256),
        below(12));
    say("%s%s %s%s%s", backwards ? "std\n" : "",
        compares ? ONE_OF("", "repe", "repne") : ONE_OF("", "rep"),
        compares ? ONE_OF("cmps", "scas") : ONE_OF("movs", "stos", "lods"),
        ONE_OF("b", "w", "d", "q"), backwards ? "\ncld" : "");
}

static void vector(void) {
    int a = below(16), b = (a + 1 + below(7)) % 16, c = (a + 8 + below(8)) % 16;
    switch (below(writer.has_avx2 ? 11 : 6)) {
    case 0:
        say("%s xmm%d, %s", ONE_OF("paddb", "pxor", "pmullw", "movdqa", "pcmpeqb"), a,
            memory_within(ANYWHERE, 16, 16));
        break;
    case 1:
        say("movups %s, xmm%d", memory(16), a);
        break;
    case 2:
        say("%s xmm%d, %s", ONE_OF("movq", "movhps", "addsd", "cvtsi2sd"), a, memory(8));
        break;
    case 3:
        say("movd %s, xmm%d", either(4), a);
        break;
    case 4:
        say("pinsrw xmm%d, %s, %d", a, memory(2), below(8));
        break;
    case 5:
        say("ucomisd xmm%d, %s", a, memory(8));
        writer.defined = ALL_FLAGS;
        break;
    case 6:
        say("%s ymm%d, ymm%d, %s", ONE_OF("vpaddd", "vpshufb", "vpmaskmovd"), a, b, memory(32));
        break;
    case 7:
        say("vmovdqu %s, ymm%d", memory(32), a);
        break;
    case 8:
        say("vpmaskmovd %s, ymm%d, ymm%d", memory(32), a, b);
        break;
    case 9:
        say("vpbroadcastd ymm%d, %s", a, memory(4));
        break;
    default:
        say("vpsrld ymm%d, ymm%d, 24", b, b);
        say("vpgatherdd ymm%d, [%s+ymm%d*4], ymm%d", a, register_name(writer.base, 8), b, c);
    }
}

static void push_and_pop(void) {
    bool had_frame = writer.has_frame;
    say("push %s", either(8));
    say(".cfi_adjust_cfa_offset 8");
    writer.has_frame = false;
    block(0, below(3));
    say("pop %s", either(8));
    say(".cfi_adjust_cfa_offset -8");
    writer.has_frame = had_frame;
}

/* Runs one of several blocks. `.LjoinN` follows them, and `.LcaseN_0` is the first. */
static void cases(int depth, int label, int count, const char *prologue) {
    unsigned before = writer.defined, after = ALL_FLAGS;
    for (int i = 0; i < count; i++) {
        writer.defined = before;
        say(".Lcase%d_%d:\n%s", label, i, prologue);
        block(depth, below(6));
        if (i + 1 < count)
            say("jmp .Ljoin%d", label);
        after &= writer.defined;
    }
    say(".Ljoin%d:", label);
    writer.defined = after;
}

static void branch(int depth) {
    int label = writer.labels++;
    if (below(5))
        say("j%s .Lcase%d_1", condition(), label);
    else
        say("%s .Lcase%d_0\njmp .Lcase%d_1", ONE_OF("jrcxz", "jecxz", "loop"), label, label);
    cases(depth, label, 2, "");
}

/* Flags stay live across the jump. The cases replace the addresses that it left in registers. */
static void jump_table(int depth) {
    int label = writer.labels++;
    say("mov eax, 0\nset%s al", condition());
    say("lea rdx, [rip+.Ltable%d]\nmovsxd rax, dword ptr [rdx+rax*4]", label);
    say("lea rax, [rax+rdx]\njmp rax");
    g_string_append_printf(writer.tail,
                           ".Ltable%d: .long .Lcase%d_0-.Ltable%d, .Lcase%d_1-.Ltable%d\n", label,
                           label, label, label, label);
    cases(depth, label, 2, "mov eax, 5\nmov edx, 6");
}

/* The carry stays live around the loop. */
static void loop(int depth) {
    int label = writer.labels++;
    need(CF);
    say("mov %s, %d\n.Lloop%d:", register_name(writer.counter, 4), 1 + below(20), label);
    writer.defined = CF;
    writer.in_loop = true;
    block(depth, 1 + below(10));
    writer.in_loop = false;
    need(CF);
    say("dec %s\njnz .Lloop%d", register_name(writer.counter, 4), label);
    writer.defined = ALL_FLAGS;
}

static void call(int depth) {
    int label = writer.labels++;
    bool indirect = below(2), had_frame = writer.has_frame;
    const char *via = target(8);
    if (indirect)
        say("lea %s, [rip+.Lcallee%d]\ncall %s", via, label, via);
    else
        say("call .Lcallee%d", label);
    GString *caller = writer.text;
    writer.text = g_string_new("");
    writer.has_frame = false;
    writer.defined = 0;
    say(".p2align 4\n.Lcallee%d:\n.cfi_startproc\nmov %s, 7", label, via);
    block(depth, 1 + below(8));
    /* Hand-written code returns a result in a flag, and reads it at once. */
    const char *returned = below(3) ? NULL : condition();
    say("ret\n.cfi_endproc");
    g_string_append(writer.tail, writer.text->str);
    writer.text = caller;
    if (returned)
        say("set%s %s", returned, target(1));
    writer.has_frame = had_frame;
    writer.defined = 0;
}

static void block(int depth, int length) {
    static void (*const simple[])(void) = {
        move,        move,  move,   arithmetic, arithmetic, arithmetic, oddity,      conditional,
        conditional, shift, locked, string,     vector,     vector,     push_and_pop};
    static void (*const compound[])(int) = {branch, branch, jump_table, call, loop, loop};
    while (length--) {
        if (depth && !below(7))
            compound[below(G_N_ELEMENTS(compound) - (writer.in_loop ? 2 : 0))](depth - 1);
        else
            simple[below(G_N_ELEMENTS(simple))]();
    }
}

static void transfer(bool loads, const char *mnemonic, const char *place, size_t offset) {
    const char *saved = g_strdup_printf("[rip+machine+%zu]", offset);
    say("%s %s, %s", mnemonic, loads ? place : saved, loads ? saved : place);
}

static void transfer_registers(bool loads) {
    for (int i = 0; i < REGISTERS; i++) {
        if (i != SP)
            transfer(loads, "mov", register_name(i, 8), offsetof(struct machine, registers[i]));
        transfer(loads, writer.has_avx2 ? "vmovdqu" : "movdqu",
                 g_strdup_printf("%cmm%d", writer.has_avx2 ? 'y' : 'x', i),
                 offsetof(struct machine, vectors[i]));
    }
}

/* Taking the frame's address is also what makes its accesses checked. */
static void transfer_frame(bool loads) {
    say("lea %s, [rip+machine+%zu]\nmov %s, rsp\nmov ecx, %d\nrep movsb", loads ? "rsi" : "rdi",
        offsetof(struct machine, frame), loads ? "rdi" : "rsi", AREA_BYTES);
}

static void sequence(int number) {
    static const char *const kept[] = {"rbx", "rbp", "r12", "r13", "r14", "r15"};
    writer.base = below(4) ? 8 + below(8) : BP;
    writer.counter = 8 + (writer.base + 1 + below(7)) % 8;
    say(".p2align 4\nsequence_%d:\n.cfi_startproc", number);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        say("push %s\n.cfi_adjust_cfa_offset 8", kept[i]);
    say("sub rsp, %d\n.cfi_adjust_cfa_offset %d", AREA_BYTES + 8, AREA_BYTES + 8);
    transfer_frame(true);
    say("push qword ptr [rip+machine+%zu]\npopfq", offsetof(struct machine, flags));
    transfer_registers(true);
    say("mov %s, %d", register_name(writer.base, 4), ARENA);

    writer.defined = ALL_FLAGS;
    writer.has_frame = true;
    block(3, 5 + below(below(10) ? 60 : 600)); /* a few are longer than one translated region */

    transfer_registers(false);
    say("pushfq\npop rax\nand eax, %u", writer.defined);
    transfer(false, "mov", "rax", offsetof(struct machine, flags));
    transfer_frame(false);
    say("add rsp, %d\n.cfi_adjust_cfa_offset -%d", AREA_BYTES + 8, AREA_BYTES + 8);
    for (size_t i = G_N_ELEMENTS(kept); i--;)
        say("pop %s\n.cfi_adjust_cfa_offset -8", kept[i]);
    say("ret\n.cfi_endproc\n%s", writer.tail->str);
    g_string_truncate(writer.tail, 0);
}

char *random_code(uint32_t seed, int sequences) {
    writer = (struct writer){.dice = g_rand_new_with_seed(seed),
                             .text = g_string_new(""),
                             .tail = g_string_new(""),
                             .has_avx2 = __builtin_cpu_supports("avx2")};
    say(".intel_syntax noprefix\n.globl sequences_start, sequences_end");
    say(".globl sequence_count, sequence_offsets\n.text\n.p2align 12\nsequences_start:");
    for (int i = 0; i < sequences; i++)
        sequence(i);
    say("sequences_end:\n.section .rodata\nsequence_count: .long %d\nsequence_offsets:", sequences);
    for (int i = 0; i < sequences; i++)
        say(".long sequence_%d-sequences_start", i);
    say(".section .note.GNU-stack, \"\", @progbits");
    return writer.text->str;
}
