/**
 * Holds a row's results to its goal. Speed is met at `goal.peer` times the fastest peer or at `goal.floor` of the
 * floor; `goal.peakMb` and `goal.eachKb` are ceilings that must hold as well. The verdict is `open` where a subject
 * that could have decided it was left out or failed.
 */
export function judge({ goal }, results, { allPeersRan }) {
  const ours = results.find(({ role }) => role === 'ours');
  if (!ours) return {};
  if (ours.failed) return { verdict: 'failed' };
  const timed = (wanted) => results.filter(({ role, rate }) => role === wanted && rate);
  const [fastest] = timed('peer').sort((a, b) => b.rate - a.rate);
  const [floor] = timed('floor');
  const timesPeer = fastest && ours.rate / fastest.rate;
  const shareOfFloor = floor && ours.rate / floor.rate;
  const ratios = { fastestPeer: fastest?.name, timesPeer, shareOfFloor };
  if (!goal) return ratios;

  const ways = [];
  if (goal.floor) ways.push(floor && shareOfFloor >= goal.floor);
  // A peer that did not run might have been the fastest: the rest can show a miss, but not a pass.
  if (goal.peer) ways.push(fastest && (timesPeer >= goal.peer ? allPeersRan || undefined : false));
  let verdict = 'missed';
  if (ways.length === 0 || ways.includes(true)) verdict = 'met';
  else if (ways.includes(undefined)) verdict = 'open';
  const overLimit = ['peakMb', 'eachKb'].some((field) => ours[field] > goal[field]);
  return { ...ratios, verdict: overLimit ? 'missed' : verdict };
}
