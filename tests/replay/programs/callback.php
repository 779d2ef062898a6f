// Waits under a callback that a built-in runs. The truth is debug_backtrace().
class Orders
{
    static function find() { array_map([new Orders(), 'price'], [1]); }

    function price()
    {
        echo "...\nfgets:0\n";
        $line = __LINE__ + 6;
        foreach (debug_backtrace() as $call) {
            echo isset($call['class']) ? "$call[class]::" : '', "$call[function]:$line\n";
            $line = $call['line'] ?? 0;
        }
        echo "{main}:$line\n...\ncomplete\nready ", getmypid(), "\n";
        fgets(STDIN);
    }
}

Orders::find();
