<?php
// A PHP site on the client in the file that is named. It prints what it saw, as JSON.

const VISITORS = 40;

eval(file_get_contents($argv[1]));

function fetch(Memcached $cache, string $key, callable $load): void
{
    if ($cache->get($key) === false) {
        $cache->set($key, $load());
    }
}

$visitors = [];
foreach (range(1, VISITORS) as $number) {
    session_id(session_create_id());
    foreach (range(1, 3) as $_) {
        $_SESSION = [];
        session_start();
        $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
        fetch($cache, "product:$number", fn () => str_repeat('An oak chair. ', 1000));
        session_write_close();
    }
    $visitors[] = ['cookie' => session_id(), 'visits' => $_SESSION['visits']];
}

$admin = new Memcached();
$admin->addServers(array_map(fn ($node) => [$node['host'], $node['port']], $cache->getServerList()));
fetch($cache, 'product:1001', function () use ($admin) {
    $admin->delete('product:1001');
    return 'old';
});
$fills = [$cache->get('product:1001') ?: null];
fetch($cache, 'product:1001', fn () => 'new');
$fills[] = $cache->get('product:1001');

$cache->add('stock:1', 5);
$token = $cache->get('stock:1', null, Memcached::GET_EXTENDED)['cas'];
$stock = ['set' => $cache->set('stock:1', 4), 'cas' => $cache->cas($token, 'stock:1', 4)];
echo json_encode(compact('visitors', 'fills', 'stock'));
