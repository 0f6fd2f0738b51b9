// Spends about as long in a function of its own as in the runtime's JSON.
function collatz(start) {
    let steps = 0;
    for (let n = start; n > 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

function encode(round) {
    let size = 0;
    for (let id = 0; id < 2000; id++) size += JSON.stringify({ id, round }).length;
    return size;
}

function main() {
    for (let round = 0; process.cpuUsage().user < 600000; round++) {
        for (let start = 1; start < 2000; start++) globalThis.steps = collatz(start);
        encode(round);
    }
}

main();
