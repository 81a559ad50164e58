// The second launch for few queries, where no fence lets the last part join them all.

KERNEL void join_attention(PARAMETERS) {
  DECLARE_ARGUMENTS;
  await_earlier_launches();
  join_parts(args, share_of(args, GROUP_INDEX));
}
