// Only middle calls leaf. It runs until it is killed.
function leaf(x) {
  return (x * 31 + 7) | 0;
}

function middle(sum) {
  for (let i = 0; i < 100000; i++) sum = leaf(sum);
  return sum;
}

let sum = 0;
for (let round = 0; round < 100; round++) sum = middle(sum);
require("fs").writeSync(1, "ready\n");
for (;;) sum = middle(sum);
