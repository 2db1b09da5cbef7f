# Sinatra on Puma, under the load of a client in a child process.
require "erb"
require "json"
require "net/http"
require "puma"
require "puma/server"
require "sinatra/base"
$stdout.sync = true

class Shop < Sinatra::Base
  set :environment, :production
  template(:list) { "<ul><% items.each do |item| %><li><%= item.to_json %></li><% end %></ul>" }

  helpers do
    def items = Array.new(40) { { id: _1, name: "item #{_1}", price: (_1 * 1.19).round(2) } }
  end

  get("/list/:page") { erb :list }
end

server = Puma::Server.new(Shop, Puma::Events.null, min_threads: 3, max_threads: 3)
port = server.add_tcp_listener("127.0.0.1", 0).addr[1]
fork do
  Net::HTTP.start("127.0.0.1", port) do |http|
    (1..).each do |page|
      http.get("/list/#{page}").value
      puts "READY" if page == 50
    end
  end
end
server.run.join
