// Spends a second of CPU time in hotLoop(), compiled.
function hotLoop(seed) {
  let total = seed;
  for (let i = 0; i < 3000000; i++) total = (Math.imul(total, 31) + i) | 0;
  return total;
}

let total = 0;
const start = process.cpuUsage();
const spent = ({ user, system }) => user + system;
while (spent(process.cpuUsage(start)) < 1e6) total = hotLoop(total);
console.log(total);
