<?php
// Sends a message through a queue with php-amqplib's defaults. Arguments: port, user, password.

require '/usr/share/php/PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;

$connection = new AMQPStreamConnection('127.0.0.1', (int) $argv[1], $argv[2], $argv[3]);
$channel = $connection->channel();
$channel->queue_declare('hello');
$channel->basic_publish(new AMQPMessage('two pizzas'), '', 'hello');
$channel->basic_consume('hello', callback: function (AMQPMessage $message) {
    echo $message->getBody();
    $message->ack();
});
$channel->wait();
$channel->close();
$connection->close();
