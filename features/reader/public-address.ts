import { BlockList, isIPv4, isIPv6 } from 'node:net';

function listOf(family: 'ipv4' | 'ipv6', subnets: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [network, prefix] of subnets.map((subnet) => subnet.split('/')))
    list.addSubnet(network!, Number(prefix), family);
  return (address) => list.check(address, family);
}

// IANA's special-purpose ranges, multicast and the reserved top, and the address at which Azure serves its machines.
const isSpecialV4 = listOf('ipv4', [
  '0.0.0.0/8',
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.0.0.0/24',
  '192.0.2.0/24',
  '192.88.99.0/24',
  '192.168.0.0/16',
  '198.18.0.0/15',
  '198.51.100.0/24',
  '203.0.113.0/24',
  '224.0.0.0/3',
  '168.63.129.16/32',
]);
// Outside global unicast lie the local ranges, and the forms that carry an IPv4 address. Teredo and 6to4 lie inside.
const isGlobalV6 = listOf('ipv6', ['2000::/3']);
const isSpecialV6 = listOf('ipv6', ['2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20']);

export const isPublicAddress = (address: string): boolean =>
  isIPv4(address) ? !isSpecialV4(address) : isIPv6(address) && isGlobalV6(address) && !isSpecialV6(address);
