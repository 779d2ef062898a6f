<?php
// One page of a small shop, for PHP-FPM.
namespace Shop;

final class Order
{
    public function __construct(public int $id, public string $item, public int $cents)
    {
    }

    public function price(): string
    {
        return number_format($this->cents * 1.2 / 100, 2);
    }
}

function load(int $count): \Generator
{
    for ($id = 0; $id < $count; $id++) {
        yield new Order($id, "<item $id> " . md5((string)$id), $id * 7919 % 10007);
    }
}

function render(Order $order): string
{
    $item = preg_replace_callback('/\d+/', fn($found) => "#$found[0]", $order->item);
    return '<li>' . htmlspecialchars($item) . ' ' . $order->price() . '</li>';
}

$orders = iterator_to_array(load(300));
usort($orders, fn($a, $b) => $a->cents <=> $b->cents);
echo implode(array_map(render(...), $orders)), count(json_decode(json_encode($orders)));
